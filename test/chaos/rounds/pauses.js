// Redis counts its uptime in whole seconds, a stale roster is a second old, and a dead member is dropped at a check-in.
const SLACK = 4000;

/** For how long a new master may grant nothing, and why, beyond the time that the processes need to reach it. */
export function allowedPause({
  protection,
  restarts,
  away,
  workers,
  startedAt,
  heirStartedAt,
  lastChangeAt,
}) {
  const { lease, grace, restartPause, youngFor } = protection;
  const isWithin = (time, since) => since > startedAt - time;
  if (away || workers.some(({ diedAt }) => isWithin(grace + SLACK, diedAt)))
    return { cause: 'absence', time: grace };
  const afterChange = isWithin(lease / 3, lastChangeAt) ? lease / 3 : 0;
  if (restarts || isWithin(youngFor + 1000, heirStartedAt))
    return { cause: restarts ? 'restart' : 'young server', time: Math.max(restartPause, afterChange) };
  return { cause: afterChange ? 'second change' : 'failover', time: afterChange };
}

/** What is wrong with the time at which a new master first granted a lock, if anything. */
export function judgePause({ workers, startedAt, grantedAt, allowed }, disturbances) {
  const due = Math.max(...workers.map(({ name }) => disturbances.dueAt(name, startedAt)));
  if (grantedAt <= due + allowed) return undefined;
  return allowed ? 'pause too long' : 'needless pause';
}
