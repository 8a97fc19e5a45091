import { messageOf } from '../common/errors.js';
import type { RedisStore } from '../store/redis/redis-store.js';
import { policyFor } from './policy.js';
import { Rosters } from './roster.js';
import { placesOf } from './shards.js';

/** Why `safeFailover` cannot work on the store's endpoint, if it cannot. It writes nothing. */
export async function safeFailoverObstacle(store: RedisStore): Promise<string | undefined> {
  // Waits for the connection.
  await store.directory.inspect('safeFailover').catch(() => {});
  const { connection, layout, timeout } = store.link;
  const { prefix } = layout.names;
  const settings = { ...policyFor(undefined, 0), prefix, process: '', label: '', storeTimeout: timeout };
  const rosters = new Rosters(connection, settings);
  try {
    const shards = placesOf(connection.slotOwners);
    await Promise.all(shards.map((place) => rosters.rehearse(place)));
    return shards.length > 0 ? undefined : 'no master was found';
  } catch (error) {
    return messageOf(error);
  }
}
