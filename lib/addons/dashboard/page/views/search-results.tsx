import type { VNode } from 'preact';
import type { LockExplanation } from '../../../../reports/views.js';
import type { Readings } from '../../protocol.js';
import { duration, number, timeOfDay } from '../format.js';
import type { Search } from '../snapshot.js';
import { Card, Empty, HolderName, KeyLink, PrefixHint, Table, Waiting } from './parts.js';

interface Props {
  text: string;
  keys: Readings['found'];
  search: Search;
  onSearchAgain(): void;
}

export function SearchResults({ text, keys: { locks, keyPrefix }, search, onSearchAgain }: Props): VNode {
  const { scan, reused, partial } = search;
  const nothing = partial || scan.failure ? 'No key was found so far' : 'No held or awaited key was found';
  return (
    <>
      <h1 class="unseen">Search</h1>
      <Card title="Search results" note={`${number(locks.length)} shown`}>
        {locks.length > 0 ? (
          <Table columns={['Key', 'Holder', 'Held for', 'Waiters']}>
            {locks.map((lock) => (
              <Found key={lock.key} lock={lock} />
            ))}
          </Table>
        ) : (
          <Empty title={reused && scan.value ? `${nothing}, as of ${timeOfDay(scan.at)}` : nothing}>
            Mind upper and lower case. <PrefixHint text={text.trim()} keyPrefix={keyPrefix} as="search" />
          </Empty>
        )}
        <p class="footing">
          <small>
            {partial && 'There may be more: the search stopped early. A whole key is always found. '}
            {scan.failure
              ? `Only reports and the whole key were searched: ${scan.failure.message}`
              : `Locks without a report were looked for at ${timeOfDay(scan.at)}.`}
          </small>
          <button onClick={onSearchAgain}>Search again</button>
        </p>
      </Card>
    </>
  );
}

function Found({ lock: { key, mode, holders, waiters } }: { lock: LockExplanation }): VNode {
  const [oldest] = holders
    .filter((holder) => holder.reported)
    .sort((one, other) => other.heldFor - one.heldFor);
  const shown = oldest ?? holders.find(({ instance }) => instance !== undefined) ?? holders[0];
  return (
    <tr>
      <td>
        <KeyLink lockKey={key} mode={mode} />
      </td>
      <td>
        {shown ? <HolderName holder={shown} /> : <span class="tag">Free</span>}
        {holders.length > 1 && <small> and {number(holders.length - 1)} more</small>}
      </td>
      <td>{oldest ? duration(oldest.heldFor) : <small class="none">unknown</small>}</td>
      <td>
        <Waiting count={waiters.reduce((sum, { count }) => sum + count, 0)} />
      </td>
    </tr>
  );
}
