import { setTimeout as sleep } from 'node:timers/promises';
import { startSentinel } from '../../../tooling/redis/index.js';
import { demote } from '../../../tooling/redis/sentinel.js';
import { EVICTING_SERVER } from '../faults/eviction.js';

// Rounds ask for each failover: to wait until the sentinels notice a crash would cost every hold its lease.
const NO_ELECTIONS_UNASKED = { downAfter: 60_000 };

/** A master, one replica and three sentinels. */
export async function sentinelTopology({ fallback, eviction }) {
  const sentinel = await startSentinel({
    ...(!fallback && NO_ELECTIONS_UNASKED),
    args: eviction ? EVICTING_SERVER : [],
  });
  const { options, sentinels } = sentinel;
  // Rounds come faster than a sentinel's INFO, so one that has not yet heard of a failover may demote the new master.
  for (const { admin } of fallback ? [] : sentinels.slice(1))
    await admin.call('SENTINEL', 'SET', options.name, 'rename-command', 'SLAVEOF', 'NO-SUCH-COMMAND');
  return {
    ...sentinel,
    masters: async () => [await sentinel.master()],
    masterOf: () => sentinel.master(),
    keysOn: () => () => true,
    sourceFor: (natMap) => ({
      ...options,
      sentinels: sentinels.map(({ host, port }) => natMap[`${host}:${port}`]),
      natMap,
    }),
    takeOver: (_, hooks) => sentinel.takeOver(hooks),
    // Otherwise the sentinels see to it.
    replaceDeadMaster: () => !fallback && sentinel.replaceMaster(),
    // The first sentinel leads every failover that is asked for.
    async isAnnounced({ port }) {
      const [, named] = await sentinels[0].admin.call('SENTINEL', 'GET-MASTER-ADDR-BY-NAME', options.name);
      return Number(named) === port;
    },
    async depose(master, heir, linger) {
      await sleep(linger);
      await demote(master, heir);
    },
  };
}
