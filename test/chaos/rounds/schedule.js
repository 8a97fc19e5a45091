import { ON_A_WORKER, ON_THE_NETWORK } from '../faults/kinds.js';
import { randomFor } from '../random.js';
import { LEASE, SAFE_LEASE, WORKERS } from '../settings.js';
import { BUSY_KEYS } from '../worker/workload.js';
import { CHANGES } from './changes.js';

const PROMOTIONS = Object.keys(CHANGES).filter((change) => !CHANGES[change].restarts);
const ONE_OF_EACH = [
  ...Object.keys(CHANGES).map((change) => ({ change })),
  { away: 'dead' },
  { away: 'still' },
];
const DECK = [
  ...ONE_OF_EACH,
  ...['switch master', 'stale replica', 'stale replica'].map((change) => ({ change })),
];
// Half of what the option covers. The rest is room for a slow machine.
const LONGEST_LINGER = SAFE_LEASE / 6;
// About as long as a failover takes, from the start of a cut to the last recovery.
const LATEST_START = 1800;

/**
 * The schedule for `safeFailover`. A round has one change of master, and faults on workers `beside` it. A worker has
 * at most one in a round, so none is out of touch for long enough to lapse, except one that is `away`.
 * A short run has each kind once. Each deck has one `calm` round, for the faults that must not meet a failover.
 */
export function* rounds({ seed, grants, faults = ONE_OF_EACH.length }) {
  const random = randomFor(seed, 'rounds');
  const duration = () => random.between(LEASE / 2, LEASE * 2);
  let deck = random.shuffle(ONE_OF_EACH);
  const dealerOf = (kinds) => {
    const full = Object.entries(kinds).flatMap(([kind, { share }]) => Array(share).fill(kind));
    let left = [];
    return (target) => {
      if (left.length === 0) left = random.shuffle(full);
      return { kind: left.pop(), target, delay: random.between(0, LATEST_START), duration: duration() };
    };
  };
  const [onWorker, onNetwork] = [ON_A_WORKER, ON_THE_NETWORK].map(dealerOf);

  for (let index = 0; index < faults; index++) {
    if (deck.length === 0) deck = random.shuffle(DECK);
    const { change = random.pick(PROMOTIONS), away } = deck.pop();
    const [absentee, straggler, ...others] = random.shuffle([...Array(WORKERS).keys()]);
    const afterGrants = Math.floor((grants * (index + 1)) / (faults + 1));
    const aim = () => ({ afterGrants, duration: duration(), lock: `lock:${random.pick(BUSY_KEYS)}` });
    yield {
      ...aim(),
      change,
      away: away && { kind: away, target: absentee },
      straggler: { target: straggler, linger: random.between(0, LONGEST_LINGER) },
      // The other faults wait for a holder, and so would begin only after the pause.
      beside: others.map(away || CHANGES[change].restarts ? onNetwork : onWorker),
    };
    if (index % DECK.length === 2)
      yield { ...aim(), calm: true, blocker: absentee, beside: others.map(onWorker) };
  }
}
