import { LockUnavailableError } from '../../lib/index.js';
import { OPEN } from '../../lib/store/guard.js';
import { startRedis, startReplica } from '../../tooling/redis/index.js';
import { MODES } from '../contract/backends.js';
import { startReplicaApp } from '../support/apps.js';
import { aborted, failure, gate, sleep, track, until } from '../support/async.js';
import { swappedServer } from '../support/failovers.js';
import { describeWithBinary, sharedServer, stopAfterTest, timed } from '../support/faults.js';
import {
  changeIdentity,
  GRACE,
  membersOf,
  ROSTER,
  skipPause,
  startMember,
  startOnServer,
  startOnSwapped,
  stateOf,
  untilGranting,
  untilState,
} from './support.js';

describe('on a server that is used for the first time', () => {
  const server = sharedServer();
  const start = () => startReplicaApp({ redis: server.url, safeFailover: '10m' });

  it.each(MODES)('a call in mode $mode says why it gets no lock, and for how long', async ({ hold }) => {
    const { locks } = await start();
    const error = await failure(locks.acquire('a', { ...hold, waitTime: 100 }));
    expect(error).toBeInstanceOf(LockUnavailableError);
    expect(error.message).toMatch(/paused grants for up to [78]\d{5} ms more: .* used for the first time/);
  });

  it('the pause is never "busy" or a bypass', async () => {
    const { locks, logs } = await start();
    const calls = [
      locks.tryAcquire('a'),
      locks.tryAcquire(['a', 'b']),
      locks.withLock('a', () => {}, { waitTime: 0, outageWaitTime: 0, onUnavailable: 'run' }),
      ...[1, 2, 3].map(() => locks.acquire('line', { waitTime: 200 })),
    ];
    for (const error of await Promise.all(calls.map(failure))) expect(error.message).toContain('paused');
    expect(logs.filter((line) => /paused|unavailable/.test(line))).toEqual([
      expect.stringMatching(/^warn: /),
    ]);
    expect(await server.admin.keys('lock:*')).toEqual([]);
  });
});

it('a call waits through the first pause, and a later process has none', async () => {
  const { url } = await stopAfterTest(startRedis());
  const options = { redis: url, safeFailover: '900' };
  const { time } = await timed(async () => (await startReplicaApp(options)).locks.withLock('a', () => {}));
  expect(time).toBeGreaterThan(1190);
  expect(await (await startReplicaApp(options)).locks.tryAcquire('a')).not.toBeNull();
});

describeWithBinary('after a failover', () => {
  it('nothing is granted until a late holder is back, who keeps its lock and ends its work well', async () => {
    const { holder, rival, proxy, cut, promote, replica, logs } = await startOnSwapped();
    await cut();
    const [started, end] = [gate(), gate()];
    const ending = holder.withLock('ending', () => (started.open(), end.opened), { holdAtLeast: 1 });
    const kept = await holder.acquire('kept');
    await started.opened;
    proxy.refuse();
    await promote();
    await untilState(replica, 'members');
    await until(async () => /one process has yet/.test((await failure(rival.tryAcquire('kept'))).message));
    // Its release is the first thing that the new master hears from it.
    end.open();
    proxy.restore();
    await ending;
    await rival.acquire('ending');
    expect(await rival.tryAcquire('kept')).toBeNull();
    expect(kept.held).toBe(true);
    expect(logs.at(-1)).toContain('grants locks now');
  });

  it('a holder that stays away is told before a rival is granted, whatever its leaseTime', async () => {
    const { holder, rival, proxy, cut, promote } = await startOnSwapped();
    await cut();
    const lock = await holder.acquire('a', { leaseTime: '10m' });
    const told = track(aborted(lock.signal));
    proxy.refuse();
    const { time } = await timed(async () => {
      await promote();
      await rival.acquire('a');
    });
    expect(time).toBeGreaterThan(GRACE - 10);
    expect(told.settled).toBe(true);
    expect((await told).reason).toBe('not-renewed');
    // It joins again, and takes nothing from the rival.
    proxy.restore();
    await untilGranting(holder);
    expect(await holder.tryAcquire('a')).toBeNull();
  });

  it('a holder whose own lease cannot outlast the pause is told', async () => {
    const { holder, rival, proxy, promote } = await startOnSwapped();
    const lock = await rival.acquire('a', { watchdogTimeout: 900 });
    const lasting = await rival.acquire('b', { watchdogTimeout: 3000 });
    proxy.refuse();
    await promote();
    expect((await aborted(lock.signal)).reason).toBe('not-renewed');
    proxy.restore();
    await holder.acquire('a');
    expect(lasting.held).toBe(true);
  });

  it('a holder is told of a client without the option that has its lock', async () => {
    const { holder, proxy, cut, promote, address } = await startOnSwapped();
    await cut();
    const held = await Promise.all(MODES.map(({ mode, hold }) => holder.acquire(mode, hold)));
    proxy.refuse();
    await promote();
    const { locks: other } = await startReplicaApp({ redis: address.url, safeFailover: false });
    const taken = await Promise.all(MODES.map(({ mode, rival }) => other.acquire(mode, rival)));
    proxy.restore();
    for (const lock of held) expect((await aborted(lock.signal)).reason).toBe('removed');
    for (const lock of taken) await lock.release();
  });

  it('a holder that the new master does not know of is told, as others may have come and gone', async () => {
    const { rival, cut, promote, address, master, proxy, holderApp } = await startOnSwapped();
    await holderApp.close();
    await cut();
    const { locks: unknown } = await startMember(proxy.url, [master]);
    const lock = await unknown.acquire('a', { leaseTime: '10m' });
    proxy.refuse();
    await promote();
    await rival.withLock('a', () => {});
    proxy.restore();
    expect((await aborted(lock.signal)).reason).toBe('removed');
    expect(await (await startMember(address.url, [master])).locks.inspect('a')).toBeNull();
  });
});

/** A holder reaches the new identity a third of a lease after its rival. */
async function comeLate(change: (server) => Promise<unknown>) {
  const { server, holder, proxy } = await startOnServer({ safeFailover: '10m', storeTimeout: 1000 });
  const lock = await holder.acquire('a');
  proxy.refuse();
  await change(server);
  await until(async () => ['young', 'missing'].includes(await stateOf(server)));
  await server.admin.hincrby(ROSTER, 'since', -200_000);
  proxy.restore();
  await until(() => server.admin.exists('lock:a'));
  return { server, lock };
}

describeWithBinary('a new identity', () => {
  it('pauses after a restart, also for a resume', async () => {
    const { server, holder, rival } = await startOnServer();
    const lock = await holder.acquire('a');
    const ticket = await (await holder.acquire('b')).detach('1m');
    await server.restart();
    await untilState(server, 'missing');
    await until(async () => /lost its data/.test((await failure(rival.tryAcquire('a'))).message));
    expect((await failure(rival.resume(ticket, { waitTime: 0 }))).message).toContain('paused');
    await untilGranting(rival);
    expect(await rival.tryAcquire('a')).toBeNull();
    expect(lock.held).toBe(true);
  });

  it('is no outage while locks are still being taken again, so nothing is bypassed', async () => {
    const { server, holder, proxy } = await startOnServer({ safeFailover: '10m', storeTimeout: 1000 });
    await holder.acquire('held', { leaseTime: '10m' });
    const [session] = (holder.engine.holds.membership as any).sessions;
    proxy.refuse();
    await server.restart();
    session.checkInSoon();
    await until(() => session.fault?.outage);
    proxy.restore();
    await proxy.holdNextRequest((request) => request.includes('lock:held') && request.includes('exclusive'));
    expect(session.hindrance(OPEN).error()).toMatchObject({
      outage: false,
      message: expect.stringContaining('paused'),
    });
  });

  it('lets a holder that comes late renew at once, as the stragglers have had their time', async () => {
    const { server, lock } = await comeLate((server) => changeIdentity(server).del('lock:a').exec());
    await lock.extend('5m');
    expect(await stateOf(server)).toBe('young');
  });

  it('lets no holder renew at once on a restarted server, which may have been deposed since', async () => {
    const { lock } = await comeLate((server) => server.restart());
    expect((await failure(lock.extend('5m'))).message).toContain('paused');
  });

  it('is no outage for an operation that the pause has left too little time', async () => {
    const { server, holder, proxy } = await startOnServer({ safeFailover: '10m', storeTimeout: 3000 });
    const lock = await holder.acquire('a');
    await changeIdentity(server).exec();
    await until(async () => /paused/.test((await failure(holder.tryAcquire('b'))).message));
    const extending = failure(lock.extend('5m'));
    await sleep(2000);
    proxy.silence();
    const guard = holder.engine.holds.membership as any;
    guard.sessions[0].master.settledAt = 0;
    guard.onChange();
    expect((await extending).message).toContain('paused');
    expect(holder.engine.store.reach.outageAt('a')).toBeUndefined();
  });

  it('pauses on a server that has just started, though it has the roster', async () => {
    const { redis, master, replica, cut, promote } = await stopAfterTest(swappedServer());
    const { locks } = await startMember(redis, [master], { safeFailover: '10m' });
    await cut();
    await promote();
    await untilState(replica, 'young');
    await until(async () => /has just started/.test((await failure(locks.tryAcquire('a'))).message));
  });

  it('pauses after a master that nobody saw', async () => {
    const { rival, holderApp, proxy, cut, promote, replica, master } = await startOnSwapped();
    await holderApp.close();
    await proxy.stop();
    await cut();
    // Each promotion draws a new identity.
    await replica.admin.replicaof('NO', 'ONE');
    await replica.admin.replicaof(master.host, master.port);
    await promote();
    await untilState(replica, 'unrelated');
    await until(async () => /in doubt/.test((await failure(rival.tryAcquire('a'))).message));
  });

  it('pauses nothing when a master gets its first replica, though a member is away', async () => {
    const { server, rival, proxy } = await startOnServer({ safeFailover: '10m' });
    const lock = await rival.acquire('a');
    const before = await server.admin.hget(ROSTER, 'id');
    proxy.refuse();
    await stopAfterTest(startReplica(server));
    await rival.withLock('b', () => {});
    expect(await server.admin.hget(ROSTER, 'id')).not.toBe(before);
    expect(await stateOf(server)).toBe('open');
    await lock.release();
  });
});

describeWithBinary('a process', () => {
  it('leaves the roster at shutdown, unless a lock stays behind', async () => {
    const server = await stopAfterTest(startRedis());
    const [clean, working, keeping] = await Promise.all(
      [1, 2, 3].map(() => startMember(server.url, [server])),
    );
    await working.locks.acquire('a');
    await keeping.locks.withLock('b', () => {}, { holdAtLeast: '1m' });
    expect(await membersOf(server)).toHaveLength(3);
    await Promise.all([working.app.close(), keeping.app.close()]);
    expect(await membersOf(server)).toHaveLength(3);
    await clean.app.close();
    expect(await membersOf(server)).toHaveLength(2);
  });

  it('takes no lock until the connected replicas know of it', async () => {
    const server = await stopAfterTest(startRedis());
    const replica = await stopAfterTest(startReplica(server));
    replica.pause();
    const { locks } = await startReplicaApp({ redis: server.url, safeFailover: '10m', storeTimeout: 600 });
    await skipPause([server]);
    const isRefused = async () =>
      /only 0 of 1 acknowledged/.test((await failure(locks.tryAcquire('a'))).message);
    await until(isRefused);
    replica.resume();
    await locks.withLock('a', () => {});
  });

  it('keeps its membership and its locks while Redis is out of memory', async () => {
    const { server, holder } = await startOnServer();
    const lock = await holder.acquire('a');
    const entry = () => server.admin.hget(ROSTER, `@${lock.owner.split(':')[0]}`);
    await server.admin.config('SET', 'maxmemory', 1);
    const before = await entry();
    await until(async () => (await entry()) !== before);
    await lock.release();
  });
});
