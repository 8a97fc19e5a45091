import type { ComponentChildren, VNode } from 'preact';
import { escaped, UNSEEN } from '../../../../common/escaped.js';
import type { LockMode } from '../../../../common/mode.js';
import { clientIdOf, FRESH_FOR } from '../../../../reports/format.js';
import type { ExplainedHolder, ReportingProcess } from '../../../../reports/views.js';
import { duration, number, timeOfDay } from '../format.js';
import { linkTo } from '../place.js';
import type { Reading } from '../reading.js';
import type { Failure } from '../server.js';

// The joiners stay, as Persian and emoji are written with them.
const SHOWN_ESCAPED = new RegExp(`((?![\\u200c\\u200d])${UNSEEN.source})`, 'gu');

interface Parent {
  children?: ComponentChildren;
}

export function visible(text: string): string {
  return text.replace(SHOWN_ESCAPED, (character) => escaped(JSON.stringify(character).slice(1, -1)));
}

/** Users' text, which cannot pass for other text or disturb what is around it. */
export function Verbatim({ text }: { text: string }): VNode {
  const pieces = text.split(SHOWN_ESCAPED);
  return (
    <bdi>{pieces.map((piece, at) => (at % 2 ? <span class="escape">{visible(piece)}</span> : piece))}</bdi>
  );
}

export function KeyLink({ lockKey, mode }: { lockKey: string; mode?: LockMode }): VNode {
  return (
    <span class="key">
      <a href={linkTo({ key: lockKey })}>
        <Verbatim text={lockKey} />
      </a>
      {mode && mode !== 'exclusive' && <span class="tag">{mode}</span>}
    </span>
  );
}

export function Who({ instance, pid, name }: { instance: string; pid: number; name?: string }): VNode {
  return (
    <span class="who">
      <Verbatim text={instance} />
      <small>
        {name && (
          <>
            <Verbatim text={name} /> ·{' '}
          </>
        )}
        pid&nbsp;{pid}
      </small>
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

export function Alert({ failure, children }: Parent & { failure: Failure }): VNode {
  return (
    <p class="notice bad" role="alert">
      <strong>{failure.title}</strong>
      <Verbatim text={String(failure.message).replace(/\.?$/, '.')} /> {children}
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
  return holder.reported ? (
    <Who instance={holder.instance} pid={holder.pid} name={holder.name} />
  ) : (
    <span class="tag">No report</span>
  );
}

/** Says that a reading is on its way or has failed, and keeps the last one in sight. */
export function Latest({
  reading: { at, failure },
  children,
}: Parent & { reading: Reading<unknown> }): VNode {
  return (
    <>
      {failure && (
        <Alert failure={failure}>{at !== undefined && `What you see is from ${timeOfDay(at)}.`}</Alert>
      )}
      {!failure && at === undefined && <Empty title="Loading…" />}
      <div class={failure ? 'stack stale' : 'stack'}>{children}</div>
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
