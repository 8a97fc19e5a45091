import { SAFE_PAUSE } from '../settings.js';

// Redis counts its uptime in whole seconds, and drops a dead member at another's next check-in.
const ROUNDING = 1000;

/** Whether the option may grant nothing for a while: the server is new, or a member may be missing. */
export function mayPause({ restarts, away, workers, startedAt, heirStartedAt }) {
  const isRecent = (time) => time > startedAt - SAFE_PAUSE - ROUNDING;
  return (
    Boolean(restarts || away) || isRecent(heirStartedAt) || workers.some(({ diedAt }) => isRecent(diedAt))
  );
}

/** What is wrong with the time at which a new master first granted a lock, if anything. */
export function judgePause({ workers, startedAt, grantedAt, excused }, disturbances) {
  const due = Math.max(...workers.map(({ name }) => disturbances.dueAt(name, startedAt)));
  if (grantedAt <= due + (excused ? SAFE_PAUSE : 0)) return undefined;
  return excused ? 'pause too long' : 'needless pause';
}
