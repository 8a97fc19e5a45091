import { ON_A_WORKER, ON_THE_NETWORK } from '../faults/kinds.js';
import { randomFor } from '../random.js';
import { LEASE, WORKERS } from '../settings.js';
import { BUSY_KEYS } from '../worker/workload.js';
import { CHANGES } from './changes.js';

// A run begins with these, in this order, so that the shortest one has what matters most.
const ONE_OF_EACH = [
  { change: 'stale replica', turnover: 'newcomer' },
  { change: 'restart empty', evicts: true },
  { change: 'stale replica', away: 'dead' },
  { change: 'switch master', evicts: true, hasty: true },
  { change: 'crash master' },
  { change: 'restart from snapshot' },
  { away: 'still' },
  { turnover: 'kill', evicts: true },
  { turnover: 'redeploy' },
  { change: 'restart empty', away: 'all' },
];
const DECK = [
  ...ONE_OF_EACH,
  { change: 'switch master', turnover: 'newcomer' },
  { change: 'switch master' },
  { change: 'stale replica', evicts: true },
  { change: 'stale replica', evicts: true, hasty: true },
  { change: 'stale replica' },
  { change: 'stale replica' },
  { change: 'crash master', evicts: true },
  { change: 'restart empty', turnover: 'newcomer' },
  { change: 'restart from snapshot', evicts: true },
  { turnover: 'kill' },
];
// Half of what the shortest lease covers. The rest is room for a slow machine.
const LONGEST_LINGER = 500;
// About as long as a failover takes, from the start of a cut to the last recovery.
const LATEST_START = 1800;

/**
 * The schedule for protected locks. A round has one change of master, and around it, each at a time of its own:
 *
 * - faults on two workers `beside` it;
 * - perhaps `evictions`;
 * - perhaps a `turnover`, in which a worker's process ends and another starts;
 * - perhaps a worker that is `away` for longer than the others wait.
 *
 * The next round follows a `hasty` one at once. Each deck has one `calm` round, for what must not meet a failover.
 */
export function* rounds({ seed, grants, eviction, faults = ONE_OF_EACH.length }) {
  const random = randomFor(seed, 'rounds');
  const duration = () => random.between(LEASE / 2, LEASE * 2);
  const delay = () => random.between(0, LATEST_START);
  const evictions = (wanted) => {
    const drawn = [0, 1].map((half) => ({ delay: half * 1000 + delay(), share: random.pick([0.2, 0.5, 1]) }));
    return wanted && eviction ? drawn : [];
  };
  const dealerOf = (kinds) => {
    // Each death can cost the next rounds a whole grace, so the deck says when there is one.
    const full = Object.entries(kinds).flatMap(([kind, { share }]) =>
      Array(kind === 'kill' ? 0 : share).fill(kind),
    );
    let left = [];
    return (target) => {
      if (left.length === 0) left = random.shuffle(full);
      return { kind: left.pop(), target, delay: delay(), duration: duration() };
    };
  };
  const [onWorker, onNetwork] = [ON_A_WORKER, ON_THE_NETWORK].map(dealerOf);

  let deck = [...ONE_OF_EACH];
  for (let index = 0; index < faults; index++) {
    if (deck.length === 0) deck = random.shuffle(DECK);
    const { change = random.pick(Object.keys(CHANGES)), away, turnover, evicts, hasty } = deck.shift();
    const [absentee, straggler, ...others] = random.shuffle([...Array(WORKERS).keys()]);
    const afterGrants = Math.floor((grants * (index + 1)) / (faults + 1));
    const aim = () => ({ afterGrants, duration: duration(), lock: `lock:${random.pick(BUSY_KEYS)}` });
    yield {
      ...aim(),
      change,
      hasty,
      away: away && { kind: away, target: absentee },
      turnover: turnover && {
        kind: turnover,
        target: absentee,
        delay: delay(),
        downTime: duration() - LEASE / 2,
      },
      evictions: evictions(evicts),
      straggler: { target: straggler, linger: random.between(0, LONGEST_LINGER) },
      // The other faults wait for a holder, and so would begin only after the pause.
      beside:
        away === 'all' ? [] : others.map(away || turnover || CHANGES[change].restarts ? onNetwork : onWorker),
    };
    if (index % DECK.length === 4)
      yield {
        ...aim(),
        calm: true,
        blocker: absentee,
        beside: others.map(onWorker),
        evictions: evictions(true),
      };
  }
}
