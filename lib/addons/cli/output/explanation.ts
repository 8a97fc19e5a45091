import { withoutPrefix } from '../../../reports/format.js';
import type { ExplainedHolder, LockExplanation } from '../../../reports/views.js';
import { callOf, duration, expiry, NONE, shown, table } from './terminal.js';

/** One lock, with its holders and waiters. */
export function linesOf({ key, mode, ttl, holders, waiters, cut }: LockExplanation): string[] {
  const lines = [`${shown(key)}: ${holders.length > 0 ? `${mode}, expires ${expiry(ttl)}` : 'not held'}`];
  const holding = table(holders, {
    HOLDER: ({ owner }) => shown(owner),
    COUNT: ({ count }) => count,
    INSTANCE: ({ instance }) => (instance === undefined ? 'no report' : shown(instance)),
    PID: ({ pid }) => pid ?? NONE,
    NAME: (holder) => (holder.reported ? callOf(holder) : NONE),
    'HELD FOR': (holder) => (holder.reported ? duration(holder.heldFor) : NONE),
  });
  const waiting = table(waiters, {
    WAITERS: ({ count }) => count,
    MODE: ({ mode }) => mode,
    INSTANCE: ({ instance }) => shown(instance),
    PID: ({ pid }) => pid,
    NAME: callOf,
    'LONGEST WAIT': ({ longestWait }) => duration(longestWait),
  });
  return lines.concat(
    holders.length > 0 ? ['', ...holding] : [],
    waiters.length > 0 ? ['', ...waiting] : ['', 'No process reports a wait.'],
    holders.some(isUnreported)
      ? 'A hold without a time is not in a report: it is young, detached or left out, or its client sends none.'
      : [],
    holders.some(({ evicted }) => evicted)
      ? 'Redis has evicted the key. Its holders keep others out until their work or their lease ends.'
      : [],
    cut ? 'A report was cut or could not be read, so there may be more to tell.' : [],
  );
}

function isUnreported({ reported }: ExplainedHolder): boolean {
  return !reported;
}

/** For a key that was copied from Redis, which shows it with its prefix. */
export function prefixHint(typed: string, keyPrefix: string): string[] {
  const key = withoutPrefix(typed, keyPrefix);
  return key ? [`Keys are given without the prefix ${JSON.stringify(keyPrefix)}. Try ${shown(key)}`] : [];
}
