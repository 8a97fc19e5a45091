import { startSentinel } from '../../tooling/redis/index.js';
import { untilInSync } from '../../tooling/redis/replica.js';
import { MODES } from '../contract/backends.js';
import { startReplicaApp } from '../support/apps.js';
import { aborted, failure, track, uniqueKey, until } from '../support/async.js';
import {
  describeWithBinary,
  sharedServer,
  startConnected,
  timed,
  untilExtendedAt,
  untilListening,
} from '../support/faults.js';

describeWithBinary('Sentinel', () => {
  const group = sharedServer(startSentinel);
  const start = async (settings = {}) => (await startConnected({ redis: group.options, ...settings })).locks;
  const replicaOf = (master) => group.nodes.find((node) => node !== master);

  afterEach(async () => {
    for (const server of [...group.nodes, ...group.sentinels]) {
      server.resume();
      await server.start();
    }
    await group.settle();
  });

  async function holdInEveryMode() {
    const [locks, rival] = await Promise.all([start({ fencing: true }), start({ fencing: true })]);
    const held = await Promise.all(MODES.map(({ hold }) => locks.acquire(uniqueKey(), hold)));
    const waiting = held.map(({ key }, index) =>
      track(rival.acquire(key, { ...MODES[index]!.rival, waitTime: '50s' })),
    );
    const master = await group.master();
    for (const { key } of held) await untilListening(master, key);
    await untilInSync(replicaOf(master), master);

    async function expectToGoOnAt(promoted) {
      for (const { key } of held) await untilListening(promoted, key);
      await untilExtendedAt(promoted, held[0]!);
      expect(waiting.filter(({ settled }) => settled)).toEqual([]);
      for (const lock of held) await lock.release();
      const [next] = await Promise.all(waiting);
      expect(next!.fencingToken).toBeGreaterThan(held[0]!.fencingToken!);
    }
    return { master, expectToGoOnAt };
  }

  it('holders and waiters follow a forced failover at once', async () => {
    const { expectToGoOnAt } = await holdInEveryMode();
    const promoted = await group.failover();
    // The old master takes writes for about 10 s more.
    expect((await timed(() => expectToGoOnAt(promoted))).time).toBeLessThan(5000);
  });

  it.each(['kill', 'pause'])('holders and waiters outlast a master after %s()', async (fault) => {
    const { master, expectToGoOnAt } = await holdInEveryMode();
    await master[fault]();
    await until(async () => (await group.master()) !== master, { timeout: 30_000 });
    await expectToGoOnAt(replicaOf(master));
  });

  it('tells a holder whose lock the new master lacks, and tokens still rise', async () => {
    const locks = await start({ watchdogTimeout: '5m', fencing: true });
    const master = await group.master();
    const replica = replicaOf(master);
    const lock = await locks.acquire(uniqueKey());
    await untilInSync(replica, master);
    // As if the grant had not been replicated yet.
    await replica.admin.config('SET', 'replica-read-only', 'no');
    await replica.admin.del(await replica.admin.keys(`*${lock.key}*`));
    await replica.admin.config('SET', 'replica-read-only', 'yes');
    await group.failover();
    expect((await aborted(lock.signal)).reason).toBe('removed');
    await failure(lock.release());
    expect((await locks.acquire(lock.key)).fencingToken).toBeGreaterThan(lock.fencingToken!);
  });

  it('with replicas, a lock outlasts a master that is killed straight after the grant', async () => {
    const locks = await start({ replicas: { count: 1, timeout: 2000 } });
    const master = await group.master();
    const lock = await locks.acquire(uniqueKey());
    await master.kill();
    await until(async () => (await group.master()) !== master, { timeout: 30_000 });
    await master.start();
    await group.settle();
    await until(() => lock.extend('1m').then(() => true));
    expect((await locks.inspect(lock.key))!.holders).toEqual([{ owner: lock.owner, count: 1 }]);
  });

  it('boots past a sentinel that stands still', async () => {
    group.sentinels[0].pause();
    const { locks } = await startReplicaApp({ redis: group.options });
    expect(await locks.withLock(uniqueKey(), () => 'granted', { waitTime: '10s' })).toBe('granted');
  });

  it('listens for failovers again soon after the sentinels restart', async () => {
    await start();
    const isWatched = async ({ admin }) => (await admin.call('CLIENT', 'LIST')).includes(' sub=1');
    for (const sentinel of group.sentinels) await until(() => isWatched(sentinel));
    await Promise.all(group.sentinels.map((sentinel) => sentinel.restart()));
    for (const sentinel of group.sentinels) await until(() => isWatched(sentinel));
  });

  it('names a master that the sentinels do not know', async () => {
    const { locks } = await startReplicaApp({
      redis: { ...group.options, name: 'misspelt' },
      waitTime: Infinity,
    });
    expect((await failure(locks.acquire('key'))).message).toContain('No such master');
  });
});
