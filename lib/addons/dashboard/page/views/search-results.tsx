import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { MOST_FOUND, type Readings } from '../../protocol.js';
import type { LockExplanation, LockOverview } from '../../../../reports/views.js';
import { duration, number, timeOfDay } from '../format.js';
import { attempt, type Reading, useLive } from '../reading.js';
import * as server from '../server.js';
import { Card, Empty, KeyLink, Latest, Table, Waiting, Who } from './parts.js';

const TYPING_PAUSE = 300;

interface Props {
  text: string;
  overview: LockOverview | undefined;
}

/** The database is scanned once for each text. A refresh reads only the keys that were found, and those in reports. */
export function SearchResults({ text, overview }: Props): VNode {
  const [asked, setAsked] = useState({ text });
  useEffect(() => {
    const timer = setTimeout(() => text !== asked.text && setAsked({ text }), TYPING_PAUSE);
    return () => clearTimeout(timer);
  }, [text]);
  const scan = useScan(asked);

  const reported = overview ? [...overview.mostAwaited, ...overview.longestHolds].map(({ key }) => key) : [];
  const matches = [...new Set([...reported, ...(scan.value?.keys ?? [])])].filter((key) =>
    key.includes(asked.text),
  );
  // The text itself is tried too: a scan may end before it gets there, and most proxies have none.
  const keys = [...new Set([asked.text, ...matches.slice(0, MOST_FOUND)])].sort();
  const subject = JSON.stringify(keys);
  const reading = useLive(
    async (signal) => ({ subject, ...(await server.explainFound(keys, signal)) }),
    subject,
  );
  const { value } = reading;

  const found = value?.locks.filter(({ key }) => key.includes(text)) ?? [];
  const settled = text === asked.text && value?.subject === subject && (scan.value ?? scan.failure);
  const partial = matches.length > MOST_FOUND || scan.value?.complete === false;
  return (
    <Latest reading={reading}>
      <h1 class="unseen">Search</h1>
      {value && (
        <Card title="Search results" note={settled ? `${number(found.length)} shown` : 'Searching…'}>
          {found.length > 0 ? (
            <Table columns={['Key', 'Holder', 'Held for', 'Waiters']}>
              {found.map((lock) => (
                <Found key={lock.key} lock={lock} />
              ))}
            </Table>
          ) : settled ? (
            <Empty title="No held or awaited key was found">
              Mind upper and lower case, and leave out the module's key prefix.
            </Empty>
          ) : (
            <Empty title="Searching…" />
          )}
          {(scan.value ?? scan.failure) && (
            <p class="footing">
              <small>
                {partial && 'There may be more: the search stopped early. A whole key is always found. '}
                {scan.failure
                  ? `Only reports and the whole key were searched: ${scan.failure.message}`
                  : `Locks without a report were looked for at ${timeOfDay(scan.at!)}.`}
              </small>
              <button onClick={() => setAsked({ text })}>Search again</button>
            </p>
          )}
        </Card>
      )}
    </Latest>
  );
}

function useScan(asked: { text: string }): Reading<Readings['search']> {
  const [last, setLast] = useState<{ asked: object; scan: Reading<Readings['search']> }>();
  useEffect(() => {
    const stop = new AbortController();
    void attempt(server.search(asked.text, stop.signal)).then(
      (scan) => stop.signal.aborted || setLast({ asked, scan }),
    );
    return () => stop.abort();
  }, [asked]);
  return last?.asked === asked ? last.scan : {};
}

function Found({ lock: { key, mode, holders, waiters } }: { lock: LockExplanation }): VNode {
  const [oldest] = holders
    .filter((holder) => holder.reported)
    .sort((one, other) => other.heldFor - one.heldFor);
  return (
    <tr>
      <td>
        <KeyLink lockKey={key} mode={mode} />
      </td>
      <td>
        {oldest ? (
          <Who instance={oldest.instance} pid={oldest.pid} name={oldest.name} />
        ) : (
          <span class="tag">{holders.length > 0 ? 'No report' : 'Free'}</span>
        )}
        {holders.length > 1 && <small> and {number(holders.length - 1)} more</small>}
      </td>
      <td>{oldest ? duration(oldest.heldFor) : <small class="none">unknown</small>}</td>
      <td>
        <Waiting count={waiters.reduce((sum, { count }) => sum + count, 0)} />
      </td>
    </tr>
  );
}
