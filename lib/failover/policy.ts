/** The parameters of the failover protection. The default and a stated `safeFailover` differ only in these. */
export interface FailoverPolicy {
  /** For how long a check-in keeps the process in the roster. */
  readonly lease: number;
  /** The time between check-ins in a small roster. */
  readonly checkInInterval: number;
  /** How long grants stay closed when the roster may lack a holder. */
  readonly doubtfulPause: number;
  /** A server with less uptime may have restarted under holders that it does not list. */
  readonly leastUptime: number;
  /**
   * Every client of the keys takes part, with this lease, and calls fail where the protection cannot work.
   * So a lock that was missing on a new master is no loss, and a pause is no outage.
   */
  readonly strict: boolean;
}

export const DEFAULT_TIMES = {
  shortestLease: 10_000,
  longestLease: 30_000,
  checkInInterval: 1000,
  // Several attempts to reconnect, which come at least twice a second.
  doubtfulPause: 2000,
  // The longest grace, less the second by which Redis may overstate its uptime.
  leastUptime: 39_000,
};

/** `stated` is the lease that `safeFailover` gives, if any. */
export function policyFor(stated: number | undefined, watchdogTimeout: number): FailoverPolicy {
  if (stated) {
    const grace = Math.ceil((stated * 4) / 3);
    return {
      lease: stated,
      checkInInterval: stated / 3,
      doubtfulPause: grace,
      leastUptime: grace,
      strict: true,
    };
  }
  const { shortestLease, longestLease, ...times } = DEFAULT_TIMES;
  const lease = Math.ceil(Math.min(Math.max(watchdogTimeout, shortestLease), longestLease));
  return { lease, ...times, strict: false };
}
