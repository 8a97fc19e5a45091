import type { ComponentChildren, VNode } from 'preact';
import type { LockMode } from '../../../../common/mode.js';
import { clientIdOf, FRESH_FOR, withoutPrefix } from '../../../../reports/format.js';
import type { ExplainedHolder, ReportingProcess } from '../../../../reports/views.js';
import { duration, number, timeOfDay } from '../format.js';
import { linkTo, type Place } from '../place.js';
import type { Reading } from '../reading.js';
import { sentence, Shortened, Verbatim } from './text.js';

interface Parent {
  children?: ComponentChildren;
}

export function KeyLink({ lockKey, mode }: { lockKey: string; mode?: LockMode }): VNode {
  return (
    <span class="key">
      <a href={linkTo({ key: lockKey })}>
        <Shortened text={lockKey} />
      </a>
      {mode && mode !== 'exclusive' && <span class="tag">{mode}</span>}
    </span>
  );
}

/** For a key that was copied from Redis, which shows it with its prefix. */
export function PrefixHint({
  text,
  keyPrefix,
  as,
}: {
  text: string;
  keyPrefix: string;
  as: keyof Place;
}): VNode | null {
  const meant = withoutPrefix(text, keyPrefix);
  return meant ? (
    <span class="key">
      Keys are given without the prefix{' '}
      <code>
        <Verbatim text={keyPrefix} />
      </code>{' '}
      here. Try{' '}
      <a href={linkTo({ [as]: meant })}>
        <Shortened text={meant} />
      </a>
    </span>
  ) : null;
}

interface Caller {
  instance: string;
  pid?: number;
  name?: string;
  method?: string;
}

export function Who({ of: { instance, pid, name, method } }: { of: Caller }): VNode {
  const names = [...new Set([method, name])].filter((each) => each !== undefined);
  return (
    <span class="who">
      <Verbatim text={instance} /> <small>pid&nbsp;{pid}</small>
      {names.length > 0 && (
        <small class="call">
          {names.map((each, at) => (
            <>
              {at > 0 && ' · '}
              <Verbatim text={each} />
            </>
          ))}
        </small>
      )}
    </span>
  );
}

export function Waiting({ count }: { count: number }): VNode {
  return count > 0 ? (
    <span class="tag waiting">{number(count)} waiting</span>
  ) : (
    <small class="none">none</small>
  );
}

/** How `value` compares with the largest beside it. The figure is always next to it. */
export function Bar({ value, most }: { value: number; most: number }): VNode {
  return (
    <span class="bar" aria-hidden="true">
      <span style={{ width: `${(100 * value) / most}%` }} />
    </span>
  );
}

export function Card({ title, note, children }: Parent & { title: string; note?: string | false }): VNode {
  return (
    <section class="card" aria-label={title}>
      <div class="heading">
        <h2>{title}</h2>
        {note && <small>{note}</small>}
      </div>
      {children}
    </section>
  );
}

export function Table({ columns, children }: Parent & { columns: string[] }): VNode {
  return (
    <table>
      <thead>
        <tr>
          {columns.map((column) => (
            <th scope="col">{column}</th>
          ))}
        </tr>
      </thead>
      <tbody>{children}</tbody>
    </table>
  );
}

export function Empty({ title, children }: Parent & { title: string }): VNode {
  return (
    <p class="empty" role="status">
      <strong>{title}</strong>
      {children}
    </p>
  );
}

export function Figure({
  label,
  value,
  alarm,
}: {
  label: string;
  value: string;
  alarm?: string | false;
}): VNode {
  return (
    <div class={alarm ? 'card bad' : 'card'}>
      <dt>{label}</dt>
      <dd>
        {value} {alarm && <small>{alarm}</small>}
      </dd>
    </div>
  );
}

export function HolderName({ holder }: { holder: ExplainedHolder }): VNode {
  const { instance } = holder;
  return instance === undefined ? <span class="tag">No report</span> : <Who of={{ ...holder, instance }} />;
}

/** Says that a reading is on its way or has failed, and keeps the last one in sight. */
export function Latest({
  reading: { at, failure, state },
  children,
}: Parent & { reading: Reading<unknown> }): VNode {
  return (
    <>
      {failure && (
        <p class="notice bad" role="alert">
          <strong>{failure.title}</strong>
          <Verbatim text={sentence(failure.message)} />{' '}
          {at !== undefined && `What you see is from ${timeOfDay(at)}.`}
        </p>
      )}
      {!failure && at === undefined && <Empty title="Loading…" />}
      <div class={failure || state === 'Stale' ? 'stack faded' : 'stack'}>{children}</div>
    </>
  );
}

/** Marks an owner, or a process by its `clientId`, whose reports have stopped. */
export function Silence({
  owner,
  processes,
}: {
  owner: string;
  processes: ReportingProcess[];
}): VNode | null {
  const age = processes.find(({ clientId }) => clientId === clientIdOf(owner))?.reportAge ?? 0;
  return age > FRESH_FOR ? (
    <span class="tag bad" title="Its process stands still, has died or cannot reach Redis">
      silent for {duration(age)}
    </span>
  ) : null;
}
