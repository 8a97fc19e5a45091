import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { timeOfDay } from '../format.js';
import { linkTo, useNavigation } from '../place.js';
import { useLive } from '../reading.js';
import { idOf, type Target, useReleases } from '../releases.js';
import { readPlace, type Snapshot } from '../snapshot.js';
import { KeyDetails, KeyTitle } from './key-page.js';
import { Outcome } from './outcome.js';
import { Overview } from './overview.js';
import { Latest } from './parts.js';
import { ReleaseDialog } from './release-dialog.js';
import { SearchResults } from './search-results.js';
import { shortened, visible } from './text.js';

export function App(): VNode {
  const { place, typed, type, submit } = useNavigation();
  const reading = useLive<Snapshot>(linkTo(place), (signal, last) => readPlace(place, signal, last));
  const { value, at, state, readAgain } = reading;
  const releases = useReleases(readAgain);
  const [question, setQuestion] = useState<Target>();
  const { key } = place;
  useLayoutEffect(() => {
    document.title = key ? `${visible(shortened(key))} · Locks` : 'Locks';
    setQuestion(undefined);
  }, [key]);
  const asked = question && releases.all.find((release) => idOf(release) === idOf(question));

  function content({ overview, keys, search }: Snapshot): VNode | undefined {
    if (!keys) return overview && <Overview overview={overview} />;
    if (search)
      return <SearchResults text={place.search} keys={keys} search={search} onSearchAgain={readAgain} />;
    return (
      <KeyDetails
        lockKey={key}
        keys={keys}
        overview={overview}
        onRelease={(holder) => setQuestion({ key, holder })}
      />
    );
  }

  return (
    <>
      <header>
        <a class="brand" href="#">
          <img src="?asset=icon" alt="" width="28" height="28" />
          Locks
        </a>
        <SearchBox text={typed} onType={type} onEnter={() => (submit(), readAgain())} />
        <span class={`state ${state.toLowerCase()}`}>
          <span>{state}</span>
          {state !== 'Live' && at !== undefined && <small>as of {timeOfDay(at)}</small>}
        </span>
        <button onClick={reading.togglePause}>{state === 'Paused' ? 'Resume' : 'Pause'}</button>
      </header>
      <main>
        {key && <KeyTitle key={key} lockKey={key} />}
        <Latest reading={reading}>{value && content(value)}</Latest>
      </main>
      <div class="outcomes">
        {releases.all
          .filter((release) => release !== asked)
          .map((release) => (
            <Outcome key={idOf(release)} release={release} onDismiss={() => releases.dismiss(release)} />
          ))}
      </div>
      {question && (
        <ReleaseDialog
          key={question}
          target={question}
          release={asked}
          send={releases.send}
          // The event comes a frame late, when the next question may be open.
          onClose={() => setQuestion((latest) => (latest === question ? undefined : latest))}
        />
      )}
    </>
  );
}

function SearchBox({
  text,
  onType,
  onEnter,
}: {
  text: string;
  onType(text: string): void;
  onEnter(): void;
}): VNode {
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
    <form role="search" onSubmit={(event) => (event.preventDefault(), onEnter())}>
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
        onInput={(event) => onType(event.currentTarget.value)}
      />
      <kbd aria-hidden="true">/</kbd>
    </form>
  );
}
