import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type {
  ExplainedHolder,
  LockExplanation,
  LockOverview,
  ReportingProcess,
  WaiterGroup,
} from '../../../../reports/views.js';
import type { Readings } from '../../protocol.js';
import { duration, number } from '../format.js';
import { oldestFirst } from '../order.js';
import { Deadlocks } from './deadlocks.js';
import { Bar, Card, Empty, Figure, HolderName, PrefixHint, Silence, Table, Waiting, Who } from './parts.js';
import { Shortened, shortened, Verbatim } from './text.js';

// A read lock or a semaphore can have thousands.
const MOST_HOLDERS = 200;

export function KeyTitle({ lockKey }: { lockKey: string }): VNode {
  const heading = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => heading.current?.focus({ preventScroll: true }), []);
  return (
    <div class="title">
      <a href="#">← All locks</a>
      <h1 ref={heading} tabIndex={-1}>
        <Shortened text={lockKey} />
      </h1>
      {shortened(lockKey) !== lockKey && (
        <details>
          <summary>The whole key, {number(new Blob([lockKey]).size)} bytes</summary>
          <code>
            <Verbatim text={lockKey} />
          </code>
        </details>
      )}
    </div>
  );
}

interface Props {
  lockKey: string;
  keys: Readings['keys'];
  overview: LockOverview | undefined;
  onRelease(holder: ExplainedHolder): void;
}

export function KeyDetails({ lockKey, keys, overview, onRelease }: Props): VNode {
  const [lock] = keys.locks;
  if (!lock) {
    return (
      <div class="card">
        <Empty title="This key is free">
          Nobody holds it, and no wait for it is reported.{' '}
          <PrefixHint text={lockKey} keyPrefix={keys.keyPrefix} as="key" />
        </Empty>
      </div>
    );
  }
  const deadlocks = overview?.deadlocks.filter(({ circle }) => circle.some(({ key }) => key === lockKey));
  return (
    <>
      <Figures lock={lock} />
      <Deadlocks deadlocks={deadlocks ?? []} />
      {(lock.cut || !overview) && (
        <p class="notice">
          <strong>This may not be all</strong>A report that may have told more of this key was cut, or could
          not be read.
        </p>
      )}
      <Holders
        holders={lock.holders}
        processes={overview?.processes ?? []}
        onRelease={keys.allowRelease ? onRelease : undefined}
      />
      <Waiters groups={lock.waiters} />
    </>
  );
}

function Figures({ lock: { mode, ttl, holders, waiters } }: { lock: LockExplanation }): VNode {
  return (
    <dl class="figures">
      <Figure label="Mode" value={mode} />
      <Figure label="Holders" value={number(holders.length)} />
      <Figure label="Waiting" value={number(waiters.reduce((sum, { count }) => sum + count, 0))} />
      <Figure
        label="Lease left"
        value={holders.length === 0 ? 'none' : ttl < 0 ? 'no limit' : duration(ttl)}
      />
    </dl>
  );
}

interface HoldersProps {
  holders: ExplainedHolder[];
  processes: ReportingProcess[];
  onRelease?(holder: ExplainedHolder): void;
}

function Holders({ holders, processes, onRelease }: HoldersProps): VNode {
  const age = (holder: ExplainedHolder): number => (holder.reported ? holder.heldFor : 0);
  const shown = oldestFirst('holders', holders, ({ owner, reported }) => `${owner} ${reported}`, age).slice(
    0,
    MOST_HOLDERS,
  );
  return (
    <Card
      title="Holders"
      note={shown.length < holders.length && `${shown.length} of ${number(holders.length)}, oldest first`}
    >
      {holders.length === 0 ? (
        <Empty title="Nobody holds it now" />
      ) : (
        <Table columns={['Holder', 'Owner', 'Held for', onRelease ? 'Action' : '']}>
          {shown.map((holder) => (
            <tr key={holder.owner}>
              <td>
                <HolderName holder={holder} />
                <Silence owner={holder.owner} processes={processes} />
              </td>
              <td>
                <code>
                  <Verbatim text={holder.owner} />
                </code>
                {holder.count > 1 && <small> entered {holder.count} times</small>}
              </td>
              <td>{holder.reported ? duration(holder.heldFor) : <small class="none">unknown</small>}</td>
              <td>
                {onRelease && (
                  <button class="danger" onClick={() => onRelease(holder)}>
                    Release…
                  </button>
                )}
              </td>
            </tr>
          ))}
        </Table>
      )}
      {holders.some(({ reported }) => !reported) && (
        <p class="footing">
          <small>
            A hold's age and call come from a report. It is in none if it is young, detached or left out of a
            cut report, or if its client sends none, as Redisson does not.
          </small>
        </p>
      )}
    </Card>
  );
}

function Waiters({ groups }: { groups: WaiterGroup[] }): VNode {
  const idOf = ({ instance, pid, name, method, mode }: WaiterGroup): string =>
    JSON.stringify([instance, pid, name, method, mode]);
  return (
    <Card title="Waiters" note="Waits of about a second or more">
      {groups.length === 0 ? (
        <Empty title="No wait is reported" />
      ) : (
        <Table columns={['Waiter', 'Mode', 'Longest wait', 'Calls']}>
          {oldestFirst('waiters', groups, idOf, ({ longestWait }) => longestWait).map((group) => (
            <tr key={idOf(group)}>
              <td>
                <Who of={group} />
              </td>
              <td>{group.mode}</td>
              <td>
                {duration(group.longestWait)}
                <Bar value={group.longestWait} most={groups[0]!.longestWait} />
              </td>
              <td>
                <Waiting count={group.count} />
              </td>
            </tr>
          ))}
        </Table>
      )}
    </Card>
  );
}
