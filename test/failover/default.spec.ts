// What holds with no option set. Servers count as young here, as they are.
import { LockUnavailableError } from '../../lib/index.js';
import { startProxy, startRedis, startReplica } from '../../tooling/redis/index.js';
import { MODES } from '../contract/backends.js';
import { startReplicaApp, withRealUptimes } from '../support/apps.js';
import { aborted, failure, gate, sleep, track, until } from '../support/async.js';
import { clusterFailover, sentinelFailover, swappedServer } from '../support/failovers.js';
import { describeWithBinary, stopAfterTest, timed } from '../support/faults.js';
import { changeIdentity, membersOf, ROSTER, startDefault, stateOf, untilState } from './support.js';

withRealUptimes();

async function emptyRestart() {
  const master = await startRedis();
  let keys = 0;
  return {
    master,
    redis: master.url,
    key: () => `key:${keys++}`,
    cut() {},
    promote: master.restart,
    stop: master.stop,
  };
}

const untilKnowsOthers = (locks, count: number) =>
  until(() => locks.engine.holds.membership.sessions[0].last.members.length === count);

/** A holder behind a proxy, and a rival. The rival has read the holder's name. */
async function startPair(server, master = server, settings = {}) {
  const proxy = await stopAfterTest(startProxy(server));
  const holder = await startDefault(proxy.url, [master], { instanceName: 'the holder', ...settings });
  const rival = await startDefault(server.url, [master], settings);
  await untilKnowsOthers(rival.locks, 1);
  return {
    proxy,
    holder: holder.locks,
    holderApp: holder.app,
    rival: rival.locks,
    rivalApp: rival.app,
    logs: rival.logs,
  };
}

describeWithBinary.each([
  ['a Sentinel failover', sentinelFailover],
  ['a takeover in a Cluster', () => clusterFailover('takeover')],
  ['a restart without data', emptyRestart],
])('after %s', (_, start: () => Promise<any>) => {
  it('a waiting rival starts only when the work has ended, in every mode, though that ignores its signal', async () => {
    const failover = await stopAfterTest(start());
    const masters = failover.cluster ? await failover.cluster.masters() : [failover.master];
    const settings = { watchdogTimeout: '12s' };
    const { locks: holder } = await startDefault(failover.redis, masters, settings);
    const { locks: rival } = await startDefault(failover.redis, masters, settings);
    await failover.cut();
    const end = gate();
    const stories = await Promise.all(
      MODES.map(async ({ hold, rival: against }) => {
        const [key, started] = [failover.key(), gate<AbortSignal>()];
        const work = failure(holder.withLock(key, ({ signal }) => (started.open(signal), end.opened), hold));
        const signal = await started.opened;
        return {
          key,
          against,
          work,
          signal,
          next: track(rival.acquire(key, { ...against, waitTime: '50s' })),
        };
      }),
    );
    await failover.promote();

    for (const { signal } of stories) expect((await aborted(signal)).reason).toBe('removed');
    await rival.withLock(failover.key(), () => {});
    for (const { key, against } of stories) expect(await rival.tryAcquire(key, against)).toBeNull();
    const { admin } = failover.replica ?? failover.master;
    const expiry = async () => Date.now() + (await admin.pttl(`lock:${stories[0].key}`));
    const before = await expiry();
    await until(async () => (await expiry()) > before + 2000, { timeout: 15_000, what: 'a renewal' });
    expect(stories.map(({ next }) => next.settled)).toEqual(MODES.map(() => false));
    end.open();
    for (const { work, next } of stories) {
      expect((await work).reason).toBe('removed');
      expect((await next).held).toBe(true);
    }
  });
});

describeWithBinary('a holder', () => {
  it('whose lock the new master has is told nothing, also while Redis is out of memory', async () => {
    const server = await stopAfterTest(startRedis());
    const { locks } = await startDefault(server.url, [server]);
    const held = await Promise.all(MODES.map(({ mode, hold }) => locks.acquire(mode, hold)));
    await changeIdentity(server).config('SET', 'maxmemory', 1).exec();
    await untilState(server, 'young');
    await untilState(server, 'open');
    for (const lock of held) await lock.release();
  });

  it('keeps its lock through a restart with the data intact that takes 3 s of its 10', async () => {
    const server = await stopAfterTest(startRedis());
    const { locks } = await startDefault(server.url, [server], { watchdogTimeout: '10s' });
    const lock = await locks.acquire('a');
    await server.admin.save();
    await server.kill();
    await sleep(3000);
    await server.start({ fromSnapshot: true });
    await locks.withLock('b', () => {});
    await lock.extend('1m');
    await lock.release();
  });

  it('whose short lease ends in the pause is told, and keeps the rival out until its work has ended', async () => {
    const server = await stopAfterTest(startRedis());
    const { holder, rival } = await startPair(server);
    const lock = await holder.acquire('a', { watchdogTimeout: 1900 });
    await changeIdentity(server).exec();
    await holder.tryAcquire('b');
    expect((await aborted(lock.signal)).reason).toBe('not-renewed');
    expect((await failure(rival.acquire('a', { waitTime: 1500 }))).code).toBe('LOCK_BUSY');
    await failure(lock.release());
    expect(await rival.tryAcquire('a')).not.toBeNull();
  });

  it('that is out of touch for a lease keeps only the locks that have a longer one', async () => {
    const server = await stopAfterTest(startRedis());
    const { holder, proxy } = await startPair(server, server, { watchdogTimeout: '10s' });
    const [short, long] = [await holder.acquire('short'), await holder.acquire('long', { leaseTime: '10m' })];
    proxy.refuse();
    await aborted(short.signal);
    await until(async () => (await membersOf(server)).length === 1);
    proxy.restore();
    await holder.withLock('b', () => {});
    await long.release();
  });
});

describeWithBinary.each([undefined, false])('with safeFailover: %s', (safeFailover) => {
  it('a ticket that was resumed and released does not come back with a stale replica', async () => {
    const failover = await stopAfterTest(swappedServer());
    const { locks } = await startReplicaApp({ redis: failover.redis, safeFailover });
    const ticket = await (await locks.acquire('a')).detach('1h');
    await failover.cut();
    await (await locks.resume(ticket)).release();
    await until(() => locks.engine.idle);
    await failover.promote();
    await locks.withLock('a', () => {}, { waitTime: '15s' });
    expect((await failure(locks.resume(ticket))).reason).toBe('spent-ticket');
  });
});

describeWithBinary('a pause', () => {
  it('of 2 s comes once on a new server, and every kind of call waits through it in silence', async () => {
    const server = await stopAfterTest(startRedis());
    const { locks, logs } = await startReplicaApp({
      redis: server.url,
      storeTimeout: 1000,
      outageWaitTime: 0,
    });
    const { time, value } = await timed(() =>
      Promise.all([
        locks.tryAcquire('a', { leaseTime: 1000 }).then((lock) => lock?.held),
        locks.tryAcquire(['b', 'c']).then((lock) => lock?.held),
        locks.withLock('d', (lock) => lock.held, { waitTime: 0, onUnavailable: 'run' }),
        ...[1, 2].map(() => locks.withLock('e', (lock) => lock.held, { mode: 'read', waitTime: 100 })),
      ]),
    );
    expect(value).toEqual([true, true, true, true, true]);
    expect(time).toBeGreaterThan(1500);
    expect(logs.filter((line) => !line.startsWith('log'))).toEqual([]);
    expect(await stateOf(server)).toBe('open');
  });

  it('waits for a process that is away, names it, and then counts as an outage', async () => {
    const failover = await stopAfterTest(swappedServer());
    const { holder, rival, proxy, logs } = await startPair(failover.address, failover.master);
    await failover.cut();
    const lock = await holder.acquire('a');
    proxy.refuse();
    await failover.promote();
    await until(() => logs.some((line) => /^warn: .*one process has yet .*: the_holder\/\d+/.test(line)));
    const error = await failure(rival.acquire('a', { outageWaitTime: 100, waitTime: '50s' }));
    expect(error).toBeInstanceOf(LockUnavailableError);
    expect(error.message).toContain('paused');
    expect(await rival.withLock('b', ({ held }) => held, { waitTime: 0, onUnavailable: 'run' })).toBe(false);
    proxy.restore();
    await rival.withLock('b', () => {});
    expect(await rival.tryAcquire('a')).toBeNull();
    expect(lock.held).toBe(false);
  });

  it('after a restart waits for a process that only the survivors remember', async () => {
    const server = await stopAfterTest(startRedis());
    const { holder, rival, proxy } = await startPair(server);
    await holder.acquire('a');
    proxy.refuse();
    await server.restart();
    await untilState(server, 'members');
    await until(async () => /the_holder/.test((await failure(rival.tryAcquire('a'))).message));
    proxy.restore();
    await rival.withLock('b', () => {});
    expect(await rival.tryAcquire('a')).toBeNull();
  });

  it('after a failover does not wait for a process that has just left', async () => {
    const server = await stopAfterTest(startRedis());
    const { rival, holderApp } = await startPair(server);
    await holderApp.close();
    await changeIdentity(server).exec();
    await rival.withLock('a', () => {}, { waitTime: '10s' });
  });

  it('after a restart waits for a process that has left, if the survivors had not read that', async () => {
    const server = await stopAfterTest(startRedis());
    const { proxy, holder: survivor, rivalApp } = await startPair(server);
    await untilKnowsOthers(survivor, 1);
    proxy.refuse();
    await rivalApp.close();
    await server.restart();
    proxy.restore();
    await untilState(server, 'members');
    expect(await membersOf(server)).toHaveLength(2);
  });

  it('after a restart does not wait for a process that the survivors know to have left', async () => {
    const server = await stopAfterTest(startRedis());
    const { rival, holderApp } = await startPair(server);
    await holderApp.close();
    await untilKnowsOthers(rival, 0);
    await server.restart();
    await untilState(server, 'open');
    await rival.withLock('a', () => {});
    expect(await membersOf(server)).toHaveLength(1);
  });

  it('does not wait for the members of a roster that is over a minute old', async () => {
    const server = await stopAfterTest(startRedis());
    const yesterday = Date.now() - 86_400_000;
    const old = { id: 'old', run: 'old', since: yesterday, state: 'open', closed: 0 };
    await server.admin.hset(ROSTER, { ...old, '@gone': `old ${yesterday} ${yesterday} 30000 gone/1` });
    const { locks } = await startReplicaApp({ redis: server.url });
    await locks.withLock('a', () => {}, { waitTime: '10s' });
    expect(await membersOf(server)).toHaveLength(1);
  });

  it('does not come when the roster is flushed or evicted under a running process', async () => {
    const server = await stopAfterTest(startRedis());
    const { locks } = await startDefault(server.url, [server]);
    for (const _ of [1, 2]) {
      await server.admin.flushall();
      expect(await until(() => stateOf(server))).toBe('open');
      expect(await locks.tryAcquire('a')).not.toBeNull();
    }
  });
});

describeWithBinary('a process', () => {
  it('takes locks though a replica stands still', async () => {
    const server = await stopAfterTest(startRedis());
    const replica = await stopAfterTest(startReplica(server));
    replica.pause();
    const { locks } = await startReplicaApp({ redis: server.url });
    await locks.withLock('a', () => {}, { waitTime: '10s' });
  });

  it('takes no lock on a demoted master that accepts writes', async () => {
    const server = await stopAfterTest(startRedis({ args: ['--replica-read-only', 'no'] }));
    const next = await stopAfterTest(startRedis());
    const { locks } = await startDefault(server.url, [server], { storeTimeout: 500 });
    // It keeps its replication id until it has synchronised, as it does for good after FAILOVER.
    next.pause();
    await server.admin.replicaof(next.host, next.port);
    expect((await failure(locks.tryAcquire('a'))).code).toBe('LOCK_UNAVAILABLE');
    expect(await server.admin.exists('lock:a')).toBe(0);
  });

  it('does not wait for a silent Redis at shutdown', async () => {
    const server = await stopAfterTest(startRedis());
    const { app } = await startDefault(server.url, [server], { storeTimeout: '50s' });
    server.pause();
    expect((await timed(() => app.close())).time).toBeLessThan(10_000);
  });

  it('reads the entries of the previous release, and leaves their lease alone', async () => {
    const server = await stopAfterTest(startRedis());
    const { locks } = await startDefault(server.url, [server]);
    const id = await server.admin.hget(ROSTER, 'id');
    await server.admin.hset(ROSTER, { '@previous': `${id} ${Date.now() + 300_000} 1`, lease: 300_000 });
    await changeIdentity(server).exec();
    await until(async () => /up to 3\d{5} ms .*: previous/.test(locks.engine.holds.membership!.pause ?? ''));
    expect(await server.admin.hget(ROSTER, 'lease')).toBe('300000');
  });
});
