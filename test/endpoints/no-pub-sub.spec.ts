import { startRedisWithout, startShardingProxy } from '../../tooling/redis/index.js';
import { sleep, track, uniqueKey, until } from '../support/async.js';
import { sharedServer, startConnected } from '../support/faults.js';
import { complaintsIn, CONFLICTS } from './support.js';

async function connectionsTo({ counts, admin }): Promise<number> {
  return (
    counts?.connections ?? Number(/total_connections_received:(\d+)/.exec(await admin.info('stats'))![1])
  );
}

describe.each([
  ['closes the connection on SUBSCRIBE', () => startShardingProxy()],
  ['answers SUBSCRIBE with an error', () => startShardingProxy({ staysOpen: true })],
  ['knows neither SUBSCRIBE nor PUBLISH', () => startRedisWithout(['SUBSCRIBE', 'PUBLISH'])],
])('on an endpoint that %s', (_, startEndpoint) => {
  const endpoint = sharedServer(startEndpoint);

  it('waiters poll in every mode, with one warning and few connections', async () => {
    const { locks: holder } = await startConnected({ redis: endpoint.url });
    // Behind this proxy, the failover protection has a warning of its own.
    const { locks, logs } = await startConnected({ redis: endpoint.url, safeFailover: false });
    const before = await connectionsTo(endpoint);
    const startedAt = performance.now();

    // New keys all the time, as a pause that is kept for each channel would not hold them back.
    for (let round = 0; round < 6; round++) {
      const contend = async ({ hold, rival }) => {
        const lock = await holder.acquire(uniqueKey(), hold);
        const waiting = track(locks.acquire(lock.key, rival));
        await sleep(300);
        expect(waiting.settled).toBe(false);
        await lock.release();
        await (await waiting).release();
      };
      await Promise.all(CONFLICTS.map(contend));
    }

    const seconds = (performance.now() - startedAt) / 1000;
    expect((await connectionsTo(endpoint)) - before).toBeLessThan(3 + seconds);
    const key = (await holder.acquire(uniqueKey())).key;
    void track(locks.acquire(key));
    await until(() => complaintsIn(logs).length > 0, { what: 'a warning' });
    expect(complaintsIn(logs)).toEqual([expect.stringMatching(/^warn:.*poll/)]);
  });
});
