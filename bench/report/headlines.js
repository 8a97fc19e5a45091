import { summarize } from './summary.js';
import { markdownRows } from './tables.js';

const row = (label, workload, figure, entrant = 'ours') => ({ label, workload, figure, entrant });
const RATE = 'cyclesPerSecond';
const EVICTING = 'default-where-redis-evicts';

/** The tables of docs/performance.md. Each row is one ratio of a workload to its baseline. */
export const HEADLINES = {
  'against-peer': [
    row('256 callers on distinct keys, one server', 'distinct', RATE),
    row('The same on a Cluster', 'cluster', RATE),
    row('The same on one address that checks slots', 'slot-checker', RATE),
    row('One hot key', 'hot-key', 'grantsPerSecond'),
    row('The same, 2 ms from Redis', 'hot-key-far', 'grantsPerSecond'),
    row('A semaphore', 'semaphore', 'grantsPerSecond'),
    row('One caller', 'single', RATE),
    row('The same, 2 ms from Redis', 'single-far', RATE),
    row('Longest wait for a hot key (lower is better)', 'hot-key', 'longestWaitMs'),
    row('Time from release to grant in another process (lower is better)', 'hand-over', 'medianMs'),
    row('Client CPU to renew 100,000 locks (lower is better)', 'held', 'cpuMs'),
  ],
  costs: [
    row('Failover protection, one server', 'safe-distinct', RATE, 'default'),
    row('Failover protection, a Cluster', 'safe-cluster', RATE, 'default'),
    row('Failover protection, one hot key', 'safe-hot-key', 'grantsPerSecond', 'default'),
    row('Failover and eviction protection, one server', 'safe-distinct', RATE, EVICTING),
    row('Failover and eviction protection, a Cluster', 'safe-cluster', RATE, EVICTING),
    row('`maxBlockTime`', 'block-time', RATE, 'with-thread'),
    row(
      'Server CPU of an empty route with a lock (lower is better)',
      'route',
      'cpuPerRequest',
      'locked-route',
    ),
  ],
};

export const headlinesOf = ({ name }) =>
  Object.values(HEADLINES)
    .flat()
    .filter(({ workload }) => workload === name);

/** A column for each Node that has run any of the rows. */
export function headlineTable(rows, workloads, nodes) {
  const ratioOn = (node, { workload, entrant, figure }) =>
    summarize(
      workloads.find(({ name }) => name === workload),
      node.workloads[workload] ?? {},
    ).find(({ name }) => name === entrant)?.figures[figure]?.ratio;
  const measured = nodes.filter((node) => rows.some((each) => ratioOn(node, each) !== undefined));
  const cell = (ratio) => (ratio === undefined ? '' : `${ratio.toFixed(2)}x`);
  return markdownRows(
    ['', ...measured.map(({ name }) => name)],
    rows.map((each) => [each.label, ...measured.map((node) => cell(ratioOn(node, each)))]),
  );
}
