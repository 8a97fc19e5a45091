import { Logger } from '@nestjs/common';
import type { LockOptions, LockService, LockSettings } from '../../lib/index.js';
import { LockTestKit } from '../../lib/addons/testing/index.js';
import { closeAfterTest, startLocks } from '../support/apps.js';
import { untilJoined } from '../support/faults.js';

/** Starts two services that share a store, as two replicas do. */
export type StartPair = (settings?: LockSettings) => Promise<[LockService, LockService]>;

export function inMemory(): StartPair {
  Logger.overrideLogger(false);
  return async (settings) => {
    const kit = closeAfterTest(new LockTestKit(settings));
    return [kit.locks, kit.replica()];
  };
}

/** On a server that lasts for the file. It is given by its bare URL, or as a client if it has none. */
export function onRedis(startServer: () => Promise<unknown>): StartPair {
  let server;
  let redis;
  beforeAll(async () => {
    server = await startServer();
    redis = server.url ?? server.client();
  });
  afterAll(() => server.stop());
  return async (settings) => {
    const pair = await Promise.all([startLocks({ redis, ...settings }), startLocks({ redis, ...settings })]);
    // Connected, so that the order of a test's calls is the order in Redis.
    await Promise.all(pair.map((locks) => locks.inspect('warm-up').then(() => untilJoined(locks))));
    return pair;
  };
}

/** For each mode: how to hold a key, and how to ask for it so that the hold is in the way. */
export const MODES: { mode: string; hold: LockOptions; rival: LockOptions }[] = [
  { mode: 'exclusive', hold: {}, rival: {} },
  { mode: 'fair', hold: { mode: 'fair' }, rival: { mode: 'fair' } },
  { mode: 'write', hold: { mode: 'write' }, rival: { mode: 'write' } },
  { mode: 'read', hold: { mode: 'read' }, rival: { mode: 'write' } },
  { mode: 'semaphore', hold: { mode: 'semaphore', permits: 1 }, rival: { mode: 'semaphore', permits: 1 } },
];

export async function depthOf(locks: LockService, key: string) {
  return (await locks.inspect(key))?.holders[0]?.count ?? 0;
}

export async function ttlOf(locks: LockService, key: string) {
  return (await locks.inspect(key))?.ttl ?? 0;
}
