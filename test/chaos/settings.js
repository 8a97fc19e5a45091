/** The watchdog's lease. Short, so that a fault of a second or so outlasts it. */
export const LEASE = 600;
/** The longest that a call on a busy key names for itself. */
export const LONGEST_WATCHDOG = 2 * LEASE;
export const WORKERS = 4;
export const PERMITS = 3;
/** A lease that outlasts a failover by far, so that expiry does not hide what the failover did. */
export const LONG_LEASE = 10_000;
/** The keys that are taken for that long. */
export const LASTING = 'lasting';
export const LASTING_KEYS = 80;
/** How long a process has to learn of a loss, or to free a key that it has released, while Redis is in reach. */
export const GRACE = 2000;
/** Longer than the roster's lease, so that a hold can outlive its process's membership. */
export const LONGEST_LEASE = 18_000;
