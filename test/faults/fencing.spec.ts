// Failovers are in sentinel.spec.ts and cluster-nodes.spec.ts.
import { uniqueKey, until } from '../support/async.js';
import {
  describeWithBinary,
  keysOn,
  sharedServer,
  startBehindProxy,
  startConnected,
  times,
} from '../support/faults.js';

const server = sharedServer();
const tokenOf = (locks, key: string, options = {}): Promise<number> =>
  locks.withLock(key, (lock) => lock.fencingToken, { fencing: true, ...options });

function expectRising(tokens: number[]) {
  expect(tokens.every(Number.isSafeInteger)).toBe(true);
  expect(tokens).toEqual([...new Set(tokens)].sort((a, b) => a - b));
}

it.each(['exclusive', 'fair', 'write'])('%s tokens rise through re-sent acquires', async (mode) => {
  const { locks, rival, proxy } = await startBehindProxy(server);
  const key = uniqueKey();
  const tokens = [await tokenOf(locks, key, { mode })];
  for (let round = 0; round < 3; round++) {
    const dropped = proxy.dropNextReply(key);
    tokens.push(await tokenOf(locks, key, { mode }), await tokenOf(rival, key, { mode }));
    await dropped;
  }
  expectRising(tokens);
});

describeWithBinary('without persistence', () => {
  it('tokens rise through restarts', async () => {
    const { locks } = await startConnected({ redis: server.url });
    const tokens = await Promise.all(times(50, () => tokenOf(locks, 'restarted')));
    await server.restart();
    expect(await keysOn(server)).toEqual([]);
    expectRising([...tokens, await tokenOf(locks, 'restarted')]);
  });
});

it('many distinct keys leave nothing for good, and their tokens still rise', async () => {
  await server.admin.flushall();
  const { locks } = await startConnected({ redis: server.url, fencingRetention: '1s', storeTimeout: '20s' });
  const modes = ['exclusive', 'fair', 'write'];
  const [first] = await Promise.all(times(6000, (n) => tokenOf(locks, `order:${n}`, { mode: modes[n % 3] })));
  await until(async () => (await keysOn(server)).length === 0);
  expectRising([first!, await tokenOf(locks, 'order:0')]);
});
