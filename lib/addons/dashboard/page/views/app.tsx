import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { usePlace } from '../place.js';
import { Pace, useLive } from '../reading.js';
import * as server from '../server.js';
import { KeyPage } from './key-page.js';
import { Overview } from './overview.js';
import { Latest, visible } from './parts.js';
import { SearchResults } from './search-results.js';

export function App(): VNode {
  const [pace, setPace] = useState({ paused: false, round: 0 });
  return (
    <Pace.Provider value={pace}>
      <Frame
        paused={pace.paused}
        onPause={() => setPace((last) => ({ ...last, paused: !last.paused }))}
        onChange={() => setPace((last) => ({ ...last, round: last.round + 1 }))}
      />
    </Pace.Provider>
  );
}

function Frame({ paused, onPause, onChange }: { paused: boolean; onPause(): void; onChange(): void }): VNode {
  const [{ key, search }, setSearch] = usePlace();
  const reading = useLive(server.overview);
  const { value: overview, failure } = reading;
  useEffect(() => void (document.title = key ? `${visible(key)} · Locks` : 'Locks'), [key]);

  function content(): VNode {
    if (key) return <KeyPage key={key} lockKey={key} overview={overview} onChange={onChange} />;
    if (search.trim()) return <SearchResults text={search.trim()} overview={overview} />;
    return <Latest reading={reading}>{overview && <Overview overview={overview} />}</Latest>;
  }

  const state = paused ? 'Paused' : failure ? 'Retrying' : overview ? 'Live' : 'Loading';
  return (
    <>
      <header>
        <a class="brand" href="#">
          <img src="?asset=icon" alt="" width="28" height="28" />
          Locks
        </a>
        <SearchBox text={search} onSearch={setSearch} />
        <span class={`state ${state.toLowerCase()}`}>{state}</span>
        <button onClick={onPause}>{paused ? 'Resume' : 'Pause'}</button>
      </header>
      <main>{content()}</main>
    </>
  );
}

function SearchBox({ text, onSearch }: { text: string; onSearch(text: string): void }): VNode {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    function focusOnSlash(event: KeyboardEvent): void {
      if (event.key !== '/' || event.target === input.current) return;
      event.preventDefault();
      input.current?.select();
    }
    addEventListener('keydown', focusOnSlash);
    return () => removeEventListener('keydown', focusOnSlash);
  }, []);
  return (
    <div role="search">
      <input
        ref={input}
        type="search"
        aria-label="Search by key"
        aria-keyshortcuts="/"
        placeholder="Search by key"
        autocapitalize="off"
        autocomplete="off"
        spellcheck={false}
        value={text}
        onInput={(event) => onSearch(event.currentTarget.value)}
      />
      <kbd aria-hidden="true">/</kbd>
    </div>
  );
}
