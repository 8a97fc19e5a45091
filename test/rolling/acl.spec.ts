// A deploy changes the code and not the Redis user, so today's code must fit the ACL that 0.1.0 documents.
import { startCluster, startRedis, startReplica } from '../../tooling/redis/index.js';
import { MODES } from '../contract/backends.js';
import {
  acquireAtOnce,
  complaintsIn,
  CONFLICTS,
  listed,
  serverWith,
  untilAllRenewed,
} from '../endpoints/support.js';
import { changeIdentity, startMember } from '../failover/support.js';
import { failure, uniqueKey } from '../support/async.js';
import {
  describeWithBinary,
  sharedServer,
  startConnected,
  stopAfterTest,
  times,
  untilAvailable,
  untilListening,
} from '../support/faults.js';
import { block, COVERED, PAST_THE_LEASE } from '../thread/support.js';
import { IN_TURN, loop } from '../waiting/support.js';
import { addUser, oldAcl, refusalsAt, USER } from './support/old-acl.js';
import { startOld } from './support/releases.js';

const someKeys = () => ['plain', '{tag}', 'odd}'].map(uniqueKey);

async function useEveryOperation(servers, locks, other) {
  for (const { hold, rival } of CONFLICTS) {
    for (const key of someKeys()) {
      const lock = await locks.acquire(key, { ...hold, fencing: false });
      await lock.run(() => locks.withLock(key, () => lock.extend('1m'), hold));
      expect(await other.tryAcquire(key, { ...rival, waitTime: 30 })).toBeNull();
      const waiting = other.acquire(key, { ...rival, holdAtLeast: '20s' });
      await untilListening(await serverWith(servers, key), key);
      await lock.release();
      await (await waiting).release();
      expect(await listed(locks, key)).toEqual([key]);
      expect(await locks.forceRelease(key)).toBe(true);
    }
    const ticket = await locks.withLock(someKeys(), (lock) => lock.detach('1m'), {
      ...hold,
      maxHoldTime: '1h',
    });
    await (await other.resume(ticket)).release();
    const keys = someKeys();
    await Promise.all(times(6, (turn) => [locks, other][turn % 2].withLock(keys, () => {}, hold)));
  }
}

async function useWeights(locks, other) {
  const key = uniqueKey();
  const call = (turn: number) => {
    const options = {
      mode: 'semaphore',
      permits: 4 + (turn % 2),
      weight: turn < 8 ? 3 : 1,
      strictPermits: false,
    };
    return [locks, other][turn % 2].withLock(key, (lock) => lock.extend('1m'), options);
  };
  await Promise.all(times(12, call));
}

async function outlastBlock(locks) {
  const held = await Promise.all(MODES.map(({ hold }) => locks.acquire(someKeys(), { ...hold, ...COVERED })));
  block(PAST_THE_LEASE);
  await Promise.all(held.map((lock) => lock.release()));
}

async function contend(replicas) {
  const contests = [...IN_TURN.map(({ options }) => options), { mode: 'fair' as const }].map(
    async (options) => {
      const [key, holder] = [uniqueKey(), { inside: 0 }];
      const loops = replicas.map((locks) => loop(locks, key, options, { callers: 3, work: 2, holder }));
      await Promise.race(loops.map((each) => each.untilMore(30))).finally(() =>
        Promise.all(loops.map((each) => each.stop())),
      );
    },
  );
  await Promise.all(contests);
  const [locks, other] = replicas;
  const [key, tag] = [uniqueKey(), uniqueKey()];
  // Long enough for a crowd's shared sign of life.
  await locks.withLock(key, () => {}, { mode: 'fair', holdAtLeast: 1300 });
  await Promise.all(
    times(6, (turn) => replicas[turn % replicas.length].withLock(key, () => {}, { mode: 'fair' })),
  );
  const list = times(5, (index) => `{${tag}}${index}`);
  for (const { hold } of MODES)
    await Promise.all([locks, other].map((each) => each.withLock(list, () => {}, hold)));
}

async function holdThroughReconnects(servers, locks) {
  const take = (options) =>
    Promise.all(MODES.map(({ hold }) => acquireAtOnce(locks, someKeys(), { ...hold, ...options })));
  const [renewed, leased] = [(await take({})).flat(), (await take({ leaseTime: '1m' })).flat()];
  const keys = renewed.map(({ key }) => key);
  for (let round = 0; round < 2; round++) {
    // A reconnect sends recent releases again.
    for (const lock of (await take({ holdAtLeast: round * 5000 })).flat()) await lock.release();
    for (const { admin } of servers) await admin.call('CLIENT', 'KILL', 'USER', USER.username);
    await untilAvailable(locks);
    await untilAllRenewed(servers, keys);
  }
  await untilAllRenewed(servers, keys);
  await Promise.all([...renewed, ...leased].map((lock) => lock.release()));
}

/** Runs every mode and operation as the user, and returns what the servers refused. */
async function refusalsOf(servers, options) {
  const settings = { fencing: true, watchdogTimeout: '6s', ...options };
  const [{ locks: other }, { locks, logs }] = [
    await startConnected(settings),
    await startConnected(settings),
  ];
  await useEveryOperation(servers, locks, other);
  await useWeights(locks, other);
  await outlastBlock(locks);
  await contend([locks, other]);
  expect(complaintsIn(logs)).toEqual([]);
  await holdThroughReconnects(servers, locks);
  return refusalsAt(servers);
}

const urlOf = ({ host, port }) => `redis://${USER.username}:${USER.password}@${host}:${port}`;

async function startStandalone(rules: string[]) {
  const server = await stopAfterTest(startRedis());
  await addUser([server], rules);
  return server;
}

it('the log shows a refusal, also one that a script swallows', async () => {
  const server = await startStandalone(oldAcl());
  const client = server.client({ ...USER, enableReadyCheck: false, disableClientInfo: true });
  await client.eval("redis.pcall('DBSIZE')", 0);
  await failure(client.get('other'));
  expect(await refusalsAt([server])).toEqual(expect.arrayContaining(['dbsize', 'other']));
});

it('nothing is refused on a standalone server', async () => {
  const server = await startStandalone(oldAcl());
  expect(await refusalsOf([server], { redis: urlOf(server) })).toEqual([]);
});

it('nothing is refused while old and new replicas contend', async () => {
  const server = await startStandalone(oldAcl());
  const start = async () => (await startConnected({ redis: urlOf(server) })).locks;
  await contend([await start(), await start(), await startOld({ redis: urlOf(server) })]);
  expect(await refusalsAt([server])).toEqual([]);
});

describeWithBinary('with `replicas`', () => {
  it('nothing is refused', async () => {
    const server = await startStandalone(oldAcl());
    await stopAfterTest(startReplica(server));
    expect(await refusalsOf([server], { redis: urlOf(server), replicas: { count: 1 } })).toEqual([]);
  });
});

describeWithBinary('with `safeFailover`', () => {
  it('nothing is refused through a recovery', async () => {
    const server = await startStandalone(oldAcl());
    const { locks } = await startMember(urlOf(server), [server], { safeFailover: true });
    const held = await Promise.all(MODES.map(({ mode, hold }) => locks.acquire(mode, hold)));
    await stopAfterTest(startReplica(server));
    await startMember(urlOf(server), [server], { safeFailover: true });
    await changeIdentity(server)
      .del(MODES.map(({ mode }) => `lock:${mode}`))
      .exec();
    for (const lock of held) await lock.release();
    expect(await refusalsAt([server])).toEqual([]);
  });
});

describeWithBinary('on a Cluster', () => {
  const cluster = sharedServer(startCluster);
  beforeEach(async () => {
    const [hasShards] = await cluster.nodes[0].admin.command('INFO', 'spublish');
    const version = hasShards ? 'Cluster on Redis 7 or later' : 'Cluster on Redis 6.2';
    await addUser(cluster.nodes, oldAcl('Any Cluster', version));
  });

  it('nothing is refused with a Cluster client', async () => {
    const redis = cluster.client({ lazyConnect: true, redisOptions: USER });
    expect(await refusalsOf(cluster.nodes, { redis })).toEqual([]);
  });

  it('nothing is refused with the URL of one node', async () => {
    expect(await refusalsOf(cluster.nodes, { redis: urlOf(cluster.nodes[0]) })).toEqual([]);
  });
});
