const withLease = (lease) => ({ lease, grace: (lease * 4) / 3 });

/** How long the default grants nothing on a server that may have lost its roster. */
export const GATHERING = 2000;

// The run's `watchdogTimeout` is short, so the roster has the shortest lease that the default allows.
const DEFAULT = {
  ...withLease(10_000),
  restartPause: GATHERING,
  youngFor: 40_000,
  gathers: true,
  keepsKeysInPauses: true,
};
// A third of the lease must hold a deposed master's last moments, with room for a slow machine.
const FULL = { ...withLease(3000), restartPause: 4000, youngFor: 4000, gathers: false };

/**
 * By the value of `--safe-failover`: the module's options, and the times that the schedule and the checker expect.
 * `off` is judged like the default, so that it fails. It has no roster, and so none of the roster's corners.
 */
export const PROTECTIONS = {
  default: { ...DEFAULT, options: {}, tellsOfEveryLoss: true },
  on: { ...FULL, options: { safeFailover: FULL.lease } },
  off: { ...DEFAULT, gathers: false, options: { safeFailover: false } },
};
