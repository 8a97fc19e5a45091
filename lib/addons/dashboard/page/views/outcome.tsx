import type { VNode } from 'preact';
import type { Release } from '../releases.js';
import { sentence, Shortened, Verbatim } from './text.js';

const LOOKS: Record<Release['state'], { tone: string; title: string; detail: string }> = {
  sent: { tone: '', title: 'Releasing…', detail: 'The request is sent, and cannot be called back.' },
  released: { tone: 'good', title: 'Released', detail: 'Its work may still be running.' },
  gone: {
    tone: '',
    title: 'No longer held',
    detail: 'This request found the holder gone, and changed nothing.',
  },
  refused: { tone: 'bad', title: 'Not released', detail: '' },
  unknown: {
    tone: 'bad',
    title: 'It may or may not be released',
    detail: 'Trying again can free no other holder.',
  },
};

/** What is known of a release. */
export function Outcome({ release, onDismiss }: { release: Release; onDismiss?(): void }): VNode {
  const { key, holder, state, failure, repeated } = release;
  const { tone, title, detail } = LOOKS[state];
  const who = holder.instance === undefined ? holder.owner : `${holder.instance} (pid ${holder.pid})`;
  return (
    <div class={`notice outcome ${tone}`}>
      <p role={failure ? 'alert' : 'status'}>
        <strong>{title}</strong>
        <span class="subject">
          <Verbatim text={who} /> on{' '}
          <code>
            <Shortened text={key} />
          </code>
        </span>
        {failure && <Verbatim text={`${failure.title}. ${sentence(failure.message)}`} />} {detail}
        {repeated &&
          (state === 'gone' || state === 'refused') &&
          ' The earlier request may have released it.'}
      </p>
      {onDismiss && <button onClick={onDismiss}>Dismiss</button>}
    </div>
  );
}
