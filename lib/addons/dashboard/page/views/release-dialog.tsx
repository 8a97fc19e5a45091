import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Release, Target } from '../releases.js';
import { Outcome } from './outcome.js';
import { HolderName } from './parts.js';
import { Shortened, Verbatim } from './text.js';

// The dialog can open with a button under the finger, where the second half of a double tap would land.
const DOUBLE_TAP = 700;

interface Props {
  target: Target;
  release: Release | undefined;
  send(target: Target): Promise<boolean>;
  onClose(): void;
}

export function ReleaseDialog({ target, release, send, onClose }: Props): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [earlyTaps, setEarlyTaps] = useState(0);
  const [ready, setReady] = useState(false);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  useLayoutEffect(() => {
    const timer = setTimeout(() => setReady(true), DOUBLE_TAP);
    return () => clearTimeout(timer);
  }, [earlyTaps]);
  const onceReady = (act: () => unknown) => () => (ready ? void act() : setEarlyTaps(earlyTaps + 1));
  const sent = release?.state === 'sent';

  async function agree(): Promise<void> {
    if (sent || !(await send(target)) || !dialog.current?.open) return;
    dialog.current.close();
    // The button that opened the dialog is about to go, with its row.
    document.querySelector('h1')?.focus({ preventScroll: true });
  }

  // Not `disabled`, which would take the focus from a button.
  return (
    <dialog ref={dialog} class="card" aria-labelledby="question" onClose={onClose}>
      <h2 id="question">Release this holder?</h2>
      <dl>
        <dt>Key</dt>
        <dd>
          <code>
            <Shortened text={target.key} />
          </code>
        </dd>
        <dt>Holder</dt>
        <dd>
          <HolderName holder={target.holder} />
        </dd>
        <dt>Owner</dt>
        <dd>
          <code>
            <Verbatim text={target.holder.owner} />
          </code>
        </dd>
      </dl>
      {release ? (
        <Outcome release={release} />
      ) : (
        <p>
          This does not stop its work, which may go on beside the next holder's. If the lock has passed to
          someone else by now, nothing happens.
        </p>
      )}
      <div class="choices">
        <button autofocus aria-disabled={!ready} onClick={onceReady(() => dialog.current?.close())}>
          Cancel
        </button>
        <button class="danger solid" aria-disabled={!ready || sent} onClick={onceReady(agree)}>
          Release
        </button>
      </div>
    </dialog>
  );
}
