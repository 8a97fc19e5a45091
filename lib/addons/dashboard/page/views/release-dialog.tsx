import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { ExplainedHolder } from '../../../../reports/views.js';
import { attempt } from '../reading.js';
import * as server from '../server.js';
import { Alert, HolderName, Verbatim } from './parts.js';

interface Props {
  lockKey: string;
  holder: ExplainedHolder;
  onOutcome(text: string): void;
  onClose(): void;
}

export function ReleaseDialog({ lockKey, holder, onOutcome, onClose }: Props): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [progress, setProgress] = useState<'sent' | server.Failure>();
  useEffect(() => dialog.current?.showModal(), []);

  async function release(): Promise<void> {
    setProgress('sent');
    const { owner } = holder;
    const { value, failure } = await attempt(server.release(lockKey, owner));
    if (failure && dialog.current?.open) return setProgress(failure);
    dialog.current?.close();
    // Escape closes the dialog, but cannot call the request back.
    if (failure) onOutcome(`${owner} may still hold the lock. ${failure.title}: ${failure.message}`);
    else if (value?.released) onOutcome(`Released ${owner}.`);
    else onOutcome(`Nothing was released: ${owner} no longer held the lock.`);
  }

  return (
    <dialog ref={dialog} class="card" aria-labelledby="question" onClose={onClose}>
      <h2 id="question">Release this holder?</h2>
      <dl>
        <dt>Key</dt>
        <dd>
          <code>
            <Verbatim text={lockKey} />
          </code>
        </dd>
        <dt>Holder</dt>
        <dd>
          <HolderName holder={holder} />
        </dd>
        <dt>Owner</dt>
        <dd>
          <code>
            <Verbatim text={holder.owner} />
          </code>
        </dd>
      </dl>
      <p>
        This does not stop its work, which may go on beside the next holder's. If the lock has passed to
        someone else by now, nothing happens.
      </p>
      {progress instanceof server.Failure && <Alert failure={progress}>It is safe to try again.</Alert>}
      <div class="choices">
        <button autofocus disabled={progress === 'sent'} onClick={() => dialog.current?.close()}>
          Cancel
        </button>
        <button class="danger solid" disabled={progress === 'sent'} onClick={() => void release()}>
          Release
        </button>
      </div>
    </dialog>
  );
}
