import type { ExplainedHolder, LockExplanation } from '../../../reports/views.js';
import { duration, expiry, NONE, shown, table } from './terminal.js';

/** One lock, with its holders and waiters. */
export function linesOf({ key, mode, ttl, holders, waiters, cut }: LockExplanation): string[] {
  const lines = [`${shown(key)}: ${holders.length > 0 ? `${mode}, expires ${expiry(ttl)}` : 'not held'}`];
  const holding = table(holders, {
    HOLDER: ({ owner }) => shown(owner),
    COUNT: ({ count }) => count,
    INSTANCE: (holder) => (holder.reported ? shown(holder.instance) : 'no report'),
    PID: (holder) => (holder.reported ? holder.pid : NONE),
    NAME: (holder) => (holder.reported ? shown(holder.name) : NONE),
    'HELD FOR': (holder) => (holder.reported ? duration(holder.heldFor) : NONE),
  });
  const waiting = table(waiters, {
    WAITERS: ({ count }) => count,
    MODE: ({ mode }) => mode,
    INSTANCE: ({ instance }) => shown(instance),
    PID: ({ pid }) => pid,
    NAME: ({ name }) => shown(name),
    'LONGEST WAIT': ({ longestWait }) => duration(longestWait),
  });
  return lines.concat(
    holders.length > 0 ? ['', ...holding] : [],
    waiters.length > 0 ? ['', ...waiting] : ['', 'No process reports a wait.'],
    holders.some(isUnreported)
      ? 'A holder with no report is young, detached, or of a client that sends none.'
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
