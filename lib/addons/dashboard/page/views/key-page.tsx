import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type {
  ExplainedHolder,
  LockExplanation,
  LockOverview,
  ReportingProcess,
  WaiterGroup,
} from '../../../../reports/views.js';
import { duration, number } from '../format.js';
import { useLive } from '../reading.js';
import * as server from '../server.js';
import { Deadlocks } from './deadlocks.js';
import {
  Bar,
  Card,
  Empty,
  Figure,
  HolderName,
  Latest,
  Silence,
  Table,
  Verbatim,
  Waiting,
  Who,
} from './parts.js';
import { ReleaseDialog } from './release-dialog.js';

// A read lock or a semaphore can have thousands.
const MOST_HOLDERS = 200;

interface Props {
  lockKey: string;
  overview: LockOverview | undefined;
  onChange(): void;
}

export function KeyPage({ lockKey, overview, onChange }: Props): VNode {
  const reading = useLive((signal) => server.explain(lockKey, signal));
  // The holder as it was shown: a refresh must not put its successor into the question.
  const [question, setQuestion] = useState<{ holder: ExplainedHolder }>();
  const [outcome, setOutcome] = useState<string>();
  const heading = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => heading.current?.focus(), [outcome]);

  function onOutcome(text: string): void {
    setOutcome(text);
    onChange();
  }

  const { value } = reading;
  const lock = value?.locks[0];
  const deadlocks =
    overview?.deadlocks.filter(({ circle }) => circle.some(({ key }) => key === lockKey)) ?? [];
  return (
    <>
      <div class="title">
        <a href="#">← All locks</a>
        <h1 ref={heading} tabIndex={-1}>
          <Verbatim text={lockKey} />
        </h1>
      </div>
      {outcome && (
        <p class="notice" role="status">
          <Verbatim text={outcome} />
        </p>
      )}
      <Latest reading={reading}>
        {value && !lock && (
          <div class="card">
            <Empty title="This key is free">Nobody holds it, and no wait for it is reported.</Empty>
          </div>
        )}
        {lock && (
          <>
            <Figures lock={lock} />
            <Deadlocks deadlocks={deadlocks} />
            {lock.cut && (
              <p class="notice">
                <strong>This may not be all</strong>A report that may have told more of this key was cut, or
                could not be read.
              </p>
            )}
            <Holders
              holders={lock.holders}
              processes={overview?.processes ?? []}
              onRelease={value.allowRelease ? (holder) => setQuestion({ holder }) : undefined}
            />
            <Waiters groups={lock.waiters} />
          </>
        )}
      </Latest>
      {question && (
        <ReleaseDialog
          key={question}
          lockKey={lockKey}
          holder={question.holder}
          onOutcome={onOutcome}
          // The event comes a frame late, when the next question may be open.
          onClose={() => setQuestion((latest) => (latest === question ? undefined : latest))}
        />
      )}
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
  const shown = holders.toSorted((one, other) => age(other) - age(one)).slice(0, MOST_HOLDERS);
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
            A holder has no report if it is young, detached or left out of a cut report, or if its client
            sends none, as Redisson and older releases do not.
          </small>
        </p>
      )}
    </Card>
  );
}

function Waiters({ groups }: { groups: WaiterGroup[] }): VNode {
  return (
    <Card title="Waiters" note="Waits of about a second or more">
      {groups.length === 0 ? (
        <Empty title="No wait is reported" />
      ) : (
        <Table columns={['Waiter', 'Mode', 'Longest wait', 'Calls']}>
          {groups.map(({ instance, pid, name, mode, count, longestWait }) => (
            <tr key={JSON.stringify([instance, pid, name, mode])}>
              <td>
                <Who instance={instance} pid={pid} name={name} />
              </td>
              <td>{mode}</td>
              <td>
                {duration(longestWait)}
                <Bar value={longestWait} most={groups[0]!.longestWait} />
              </td>
              <td>
                <Waiting count={count} />
              </td>
            </tr>
          ))}
        </Table>
      )}
    </Card>
  );
}
