import type { VNode } from 'preact';
import type { DeadlockWait } from '../../../../common/events.js';
import type { SuspectedDeadlock } from '../../../../reports/views.js';
import { counted, duration } from '../format.js';
import { KeyLink, Who } from './parts.js';
import { shortened, Verbatim } from './text.js';

const MOST_DRAWN = 3;
// With more waits, the ring has no room for their keys.
const MOST_LABELLED = 2;
const LONGEST_LABEL = 24;
// In hundredths of the drawing's width.
const RADIUS = 40;

export function Deadlocks({ deadlocks }: { deadlocks: SuspectedDeadlock[] }): VNode {
  const more = deadlocks.slice(MOST_DRAWN);
  function draw(deadlock: SuspectedDeadlock): VNode {
    const circle = fromFirstKey(deadlock.circle);
    return <Deadlock key={JSON.stringify(circle.map(({ key }) => key))} circle={circle} />;
  }
  return (
    <>
      {deadlocks.slice(0, MOST_DRAWN).map(draw)}
      {more.length > 0 && (
        <details>
          <summary>{counted(more.length, 'more suspected deadlock')}</summary>
          <div class="stack">{more.map(draw)}</div>
        </details>
      )}
    </>
  );
}

/** A reading may begin a circle anywhere, and the drawing must not turn at a refresh. */
function fromFirstKey(circle: DeadlockWait[]): DeadlockWait[] {
  const keys = circle.map(({ key }) => key);
  const start = keys.indexOf(keys.toSorted()[0]!);
  return [...circle.slice(start), ...circle.slice(0, start)];
}

function Deadlock({ circle }: { circle: DeadlockWait[] }): VNode {
  return (
    <section class="card deadlock" aria-label="Suspected deadlock">
      <Ring circle={circle} />
      <div>
        <h2>Suspected deadlock</h2>
        <small>Each waits for the next. It lasts until one of them gives up or loses its lock.</small>
        <ol>
          {circle.map(({ key, mode, waitedFor, ...caller }, at) => (
            <li>
              <span class="step">{at + 1}</span>
              <div>
                <Who of={caller} />
                has waited {duration(waitedFor)} for <KeyLink lockKey={key} mode={mode} />, behind&nbsp;
                <span class="step small">{((at + 1) % circle.length) + 1}</span>
              </div>
            </li>
          ))}
        </ol>
      </div>
    </section>
  );
}

/** Clockwise from the left: a wait, the key that it wants, and the wait that is in its way. */
function Ring({ circle }: { circle: DeadlockWait[] }): VNode {
  const labels = circle.map(({ key }) => shortened(key, LONGEST_LABEL));
  // Keys that would look the same here are left to the list beside the ring.
  const distinct = new Set(labels).size === new Set(circle.map(({ key }) => key)).size;
  const labelled = distinct && circle.length <= MOST_LABELLED;
  const degreesAt = (step: number): number => 180 + (360 * step) / circle.length;
  function placeAt(step: number): { left: string; top: string } {
    const angle = (degreesAt(step) * Math.PI) / 180;
    return { left: `${50 + RADIUS * Math.cos(angle)}%`, top: `${50 + RADIUS * Math.sin(angle)}%` };
  }
  const arrows = circle.flatMap((_, at) => (labelled ? [at + 0.2, at + 0.8] : [at + 0.5]));
  return (
    <div class="ring" role="img" aria-label={`A circle of ${counted(circle.length, 'wait')}`}>
      <svg viewBox="-50 -50 100 100">
        <circle r={RADIUS} />
        {arrows.map((step) => (
          <path d="M-3 -2.5L0 3L3 -2.5Z" transform={`rotate(${degreesAt(step)}) translate(${RADIUS} 0)`} />
        ))}
      </svg>
      {labels.map((label, at) => (
        <>
          {labelled && (
            <span class="label" style={placeAt(at + 0.5)}>
              <Verbatim text={label} />
            </span>
          )}
          <span class="step" style={placeAt(at)}>
            {at + 1}
          </span>
        </>
      ))}
    </div>
  );
}
