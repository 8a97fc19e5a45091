import type { VNode } from 'preact';
import type { AwaitedKey, LockOverview, LongHold, ReportingProcess } from '../../../../reports/views.js';
import { FRESH_FOR } from '../../../../reports/format.js';
import { counted, duration, number } from '../format.js';
import { byText, oldestFirst } from '../order.js';
import { Deadlocks } from './deadlocks.js';
import { Bar, Card, Empty, Figure, KeyLink, Silence, Table, Waiting, Who } from './parts.js';

export function Overview({ overview }: { overview: LockOverview }): VNode {
  const { processes, longestHolds, mostAwaited, deadlocks } = overview;
  if (processes.length === 0) {
    return (
      <div class="card">
        <h1 class="unseen">Overview</h1>
        <Empty title="No long holds or waits">
          A process reports here once a hold or wait has lasted about a second. Search finds the other locks
          too: young ones, detached ones, and those of clients that do not report.
        </Empty>
      </div>
    );
  }
  const total = (field: 'holds' | 'waits'): number => processes.reduce((sum, each) => sum + each[field], 0);
  // What a silent process left out of its report may or may not be held still.
  const more = processes.some((each) => each.cut && each.reportAge > FRESH_FOR) ? '+' : '';
  const cut = processes.filter((each) => each.cut).length;
  return (
    <>
      <h1 class="unseen">Overview</h1>
      <dl class="figures">
        <Figure label="Held" value={number(total('holds')) + more} />
        <Figure label="Waiting" value={number(total('waits'))} />
        <Figure label="Longest hold" value={longestHolds[0] ? duration(longestHolds[0].heldFor) : 'none'} />
        <Figure
          label="Deadlocks"
          value={number(deadlocks.length)}
          alarm={deadlocks.length > 0 && 'suspected'}
        />
      </dl>
      <Deadlocks deadlocks={deadlocks} />
      {cut > 0 && (
        <p class="notice">
          <strong>{counted(cut, 'report is', 'reports are')} cut</strong>A process with very many locks names
          only some, and first those that someone waits for. Search finds the rest.
        </p>
      )}
      <div class="columns">
        <Holds overview={overview} total={total('holds')} />
        <div class="stack">
          <Awaited keys={mostAwaited} />
          <Processes processes={processes} />
        </div>
      </div>
    </>
  );
}

function Holds({ overview, total }: { overview: LockOverview; total: number }): VNode {
  const { longestHolds: holds, processes } = overview;
  const idOf = ({ owner, key }: LongHold): string => `${key} ${owner}`;
  const note =
    holds.length < total ? `${number(holds.length)} of ${number(total)}, oldest first` : 'Oldest first';
  return (
    <Card title="Held locks" note={holds.length > 0 && note}>
      {holds.length === 0 ? (
        <Empty title="No hold is reported" />
      ) : (
        <Table columns={['Key', 'Holder', 'Held for', 'Waiters']}>
          {oldestFirst('holds', holds, idOf, ({ heldFor }) => heldFor).map((hold) => (
            <tr key={idOf(hold)}>
              <td>
                <KeyLink lockKey={hold.key} mode={hold.mode} />
              </td>
              <td>
                <Who of={hold} />
                <Silence owner={hold.owner} processes={processes} />
              </td>
              <td>
                {duration(hold.heldFor)}
                <Bar value={hold.heldFor} most={holds[0]!.heldFor} />
              </td>
              <td>
                <Waiting count={hold.waiters} />
              </td>
            </tr>
          ))}
        </Table>
      )}
    </Card>
  );
}

function Awaited({ keys }: { keys: AwaitedKey[] }): VNode {
  return (
    <Card title="Most awaited">
      {keys.length === 0 ? (
        <Empty title="Nobody waits for long" />
      ) : (
        <ul class="rows">
          {keys
            .toSorted((a, b) => b.waiters - a.waiters || byText(a.key, b.key))
            .map(({ key, waiters, longestWait }) => (
              <li key={key}>
                <div>
                  <KeyLink lockKey={key} />
                  <small>for up to {duration(longestWait)}</small>
                </div>
                <Waiting count={waiters} />
              </li>
            ))}
        </ul>
      )}
    </Card>
  );
}

function Processes({ processes }: { processes: ReportingProcess[] }): VNode {
  return (
    <Card title="Processes" note="Idle ones do not report">
      <ul class="rows">
        {processes.map(({ clientId, instance, pid, holds, waits, cut }) => (
          <li key={clientId}>
            <div>
              <Who of={{ instance, pid }} />
              <Silence owner={clientId} processes={processes} />
            </div>
            <small class="counts">
              <span>{number(holds)} held</span> <span>{number(waits)} waiting</span>{' '}
              {cut && <span>report cut</span>}
            </small>
          </li>
        ))}
      </ul>
    </Card>
  );
}
