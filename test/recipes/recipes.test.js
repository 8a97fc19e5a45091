// The manual's recipes, from two app processes, on a real PostgreSQL and a real Redis.
import assert from 'node:assert/strict';
import { after, before, describe, it } from 'node:test';
import { Queue } from 'bullmq';
import pg from 'pg';
import { startRedis, until } from '../../tooling/redis/index.js';
import { describeLibraries, generatePrismaClient } from './libraries.js';
import { buildRecipes } from './manual.js';
import { startPostgres } from './postgres.js';
import { startReplica } from './replica.js';

describe('the recipes', { timeout: 300_000 }, () => {
  const cleanUps = [];
  let redis, db, env, replicas;

  const onBoth = (...command) => Promise.all(replicas.map((replica) => replica.ask(...command)));
  const open = (id, cents = 0) => db.query('INSERT INTO wallet (id, cents) VALUES ($1, $2)', [id, cents]);
  const startedWork = async () => (await onBoth('startedWork')).flat();
  const countOf = (outcomes, wanted) => outcomes.flat().filter((outcome) => outcome === wanted).length;
  const centsIn = async (id) =>
    Number((await db.query('SELECT cents FROM wallet WHERE id = $1', [id])).rows[0].cents);

  before(async () => {
    buildRecipes();
    await generatePrismaClient();
    redis = await startRedis();
    cleanUps.push(() => redis.stop());
    const postgres = await startPostgres();
    cleanUps.push(() => postgres.stop());
    db = new pg.Client(postgres.url);
    await db.connect();
    cleanUps.push(() => db.end());
    await db.query(
      'CREATE TABLE wallet (id text PRIMARY KEY, cents bigint NOT NULL, fence bigint NOT NULL DEFAULT 0)',
    );
    await db.query('CREATE TABLE handled_event (id text PRIMARY KEY)');
    env = { REDIS_URL: redis.url, DATABASE_URL: postgres.url };
    replicas = [0, 1].map(() => startReplica(env));
    cleanUps.push(...replicas.map(({ stop }) => stop));
    await Promise.all(replicas.map(({ ready }) => ready));
  });

  after(async () => {
    for (const cleanUp of cleanUps.toReversed()) await cleanUp();
  });

  it('transfers in transactions neither make nor lose money', async () => {
    await open('payer');
    await open('payee');
    await onBoth('transfer', 'payer', 'payee', 25);
    assert.deepEqual([await centsIn('payer'), await centsIn('payee')], [-50, 50]);
  });

  it('a webhook that comes four times at once, and once more later, is handled once', async () => {
    await open('order');
    const urls = await onBoth('url');
    async function deliver(url) {
      const response = await fetch(`${url}/webhooks/payments`, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify({ id: 'evt_1', orderId: 'order' }),
      });
      return response.status;
    }
    assert.deepEqual(await Promise.all([...urls, ...urls].map(deliver)), [201, 201, 201, 201]);
    assert.equal(await deliver(urls[0]), 201);
    assert.equal(await centsIn('order'), 1);
  });

  it('transfers on Prisma never overdraw, and do not deadlock in opposite directions', async () => {
    await open('left', 15);
    await open('right');
    const outcomes = await onBoth('transferOnPrisma', 'left', 'right', 10);
    assert.deepEqual([countOf(outcomes, 'done'), countOf(outcomes, 'BadRequestException')], [15, 5]);

    await replicas[0].ask('transferOnPrisma', 'right', 'left', 7);
    const opposite = await Promise.all([
      replicas[0].ask('transferOnPrisma', 'left', 'right', 7),
      replicas[1].ask('transferOnPrisma', 'right', 'left', 7),
    ]);
    assert.equal(countOf(opposite, 'done'), 14);
    assert.deepEqual([await centsIn('left'), await centsIn('right')], [7, 8]);
  });

  it('a cache fill asks its source once for 100 callers', async () => {
    await onBoth('holdWork');
    const prices = onBoth('price', 'mug', 50);
    await until(async () => (await startedWork()).length > 0);
    await onBoth('finishWork');
    assert.equal(countOf(await prices, '9.99'), 100);
    assert.deepEqual(await startedWork(), ['mug']);
  });

  it('a source that fails is not tried once for each caller', async () => {
    await onBoth('holdWork');
    const prices = onBoth('price', 'broken', 50);
    await until(async () => (await startedWork()).length > 0);
    // The answer comes after those to the callers' own reads, so all of them are waiting by then.
    await onBoth('price', 'mug', 1);
    await onBoth('finishWork');
    assert.equal(countOf(await prices, 'Error'), 100);
    assert.ok((await startedWork()).length <= 4);
  });

  it('each tenant gets the permits of its plan, and a burst past maxWaiters is refused', async () => {
    const [free, pro] = ['free', 'pro'].map((plan) => ({ id: plan, plan }));
    await onBoth('holdWork');
    const renders = Promise.all([onBoth('render', free, 3), onBoth('render', pro, 3)]);
    await until(async () => (await startedWork()).length >= 4);
    const busyBefore = await replicas[0].ask('busy');
    const burst = replicas[0].ask('render', free, 20);
    await until(async () => (await replicas[0].ask('busy')) >= busyBefore + 12);
    assert.deepEqual((await startedWork()).sort(), ['free', 'pro', 'pro', 'pro']);
    await onBoth('finishWork');
    assert.equal(countOf((await renders).flat(), 'done'), 12);
    // Two or three of the first calls were waiting in that process.
    assert.ok([12, 13].includes(countOf(await burst, 'LockBusyError')));
  });

  it('1,000 increments under @Transactional() are exact', async () => {
    await open('deposits');
    await onBoth('deposit', 'deposits', 500);
    assert.equal(await centsIn('deposits'), 1000);
  });

  it('200 increments in transactions opened by hand are exact with the scope', async () => {
    await open('scoped');
    await onBoth('refund', 'scoped', 100);
    assert.equal(await centsIn('scoped'), 200);
    assert.deepEqual(await onBoth('takeWarnings'), [[], []]);
  });

  // After those, as it uses up the one warning for the lock's name.
  it('they go wrong without the scope, and each replica warns once', async (t) => {
    await open('unscoped');
    await onBoth('refundWithoutScope', 'unscoped', 500);
    const cents = await centsIn('unscoped');
    t.diagnostic(`The balance is ${cents}.`);
    assert.ok(cents < 1000);
    for (const warnings of await onBoth('takeWarnings')) {
      assert.equal(warnings.length, 1);
      assert.match(warnings[0], /"wallet:#\{1\}".*@LockScope\(\)/);
    }
  });

  describeLibraries(() => ({ env, open, centsIn }));

  for (const way of ['emit', 'emitAsync', 'publish', 'publishAll']) {
    it(`20 debits and the cashbacks that they start by ${way} all count`, async () => {
      const cashbacks = async () => (await onBoth('cashbacks')).reduce((one, other) => one + other);
      const before = await cashbacks();
      await open(way);
      await onBoth('debitAndAnnounce', way, way, 10);
      await until(async () => (await cashbacks()) === before + 20, { timeout: 60_000 });
      assert.equal(await centsIn(way), 20 * (-10 + 1));
      assert.deepEqual(await onBoth('takeWarnings'), [[], []]);
    });
  }

  it('fenced writes all count', async () => {
    await open('fenced');
    await onBoth('fencedAdd', 'fenced', 50);
    assert.equal(await centsIn('fenced'), 100);
  });

  it('the fenced write of a holder that stood still is refused', async () => {
    const [stale, fresh] = replicas;
    await open('stalled');
    const refused = assert.rejects(stale.ask('fencedStall', 'stalled'), /A later holder has this wallet/);
    await until(() => stale.stalled);
    // In place of waiting 30 s for its lease to end.
    await fresh.ask('forceRelease', 'wallet:stalled');
    await fresh.ask('fencedAdd', 'stalled', 1);
    stale.resume();
    await refused;
    assert.equal(await centsIn('stalled'), 1);
  });

  it('the BullMQ worker runs one job at a time for each account, and drops none', async () => {
    const accounts = ['ann', 'bob', 'cy'];
    for (const account of accounts) await open(account);
    const queue = new Queue('sync', { connection: { host: redis.host, port: redis.port } });
    cleanUps.push(() => queue.close());
    const jobs = accounts.flatMap((accountId) => Array(4).fill({ name: 'sync', data: { accountId } }));
    const busyBefore = await onBoth('busy');
    await queue.addBulk(jobs);
    await until(async () => (await queue.getCompletedCount()) === jobs.length, { timeout: 60_000 });
    for (const account of accounts) assert.equal(await centsIn(account), 4);
    assert.ok(
      (await onBoth('busy')).some((count, at) => count > busyBefore[at]),
      'no job met a busy lock',
    );
  });

  describe('with tickets', () => {
    let queue;
    before(() => {
      queue = new Queue('export', { connection: { host: redis.host, port: redis.port } });
      cleanUps.push(() => queue.close());
    });

    async function request(replica, method, path, { ticket, ...record } = {}) {
      const response = await fetch(`${await replicas[replica].ask('url')}/${path}`, {
        method,
        headers: { 'content-type': 'application/json', ...(ticket && { 'lock-ticket': ticket }) },
        body: JSON.stringify(record),
      });
      return { status: response.status, ...JSON.parse((await response.text()) || '{}') };
    }
    const statusOf = async (...call) => (await request(...call)).status;
    const completed = (count) =>
      until(async () => (await queue.getCompletedCount()) === count, { timeout: 60_000 });

    it('a route hands its lock to a job, whose second delivery runs after the first', async () => {
      await open('report');
      await queue.pause();
      await db.query('SELECT pg_advisory_lock(1)');
      assert.equal(await statusOf(0, 'POST', 'exports/report'), 201);
      assert.equal(await statusOf(1, 'POST', 'exports/report'), 409);
      const [job] = await queue.getJobs();
      await queue.add('export', job.data);
      await queue.resume();
      await until(async () => (await queue.getActiveCount()) === 2, { timeout: 60_000 });
      assert.equal(await statusOf(0, 'POST', 'exports/report'), 409);
      await db.query('SELECT pg_advisory_unlock(1)');
      await completed(2);
      assert.equal(await centsIn('report'), 2);
      assert.equal(await replicas[0].ask('inspect', 'export:report'), null);
    });

    it('a retried job finds its ticket spent, and takes the lock afresh', async () => {
      await open('flaky');
      const before = await queue.getCompletedCount();
      assert.equal(await statusOf(1, 'POST', 'exports/flaky'), 201);
      await completed(before + 1);
      assert.equal(await centsIn('flaky'), 2);
      assert.equal(await replicas[0].ask('inspect', 'export:flaky'), null);
    });

    it('one edit goes over three requests to two replicas', async () => {
      await open('doc');
      const opened = await request(0, 'POST', 'records/doc/edit');
      assert.equal(await statusOf(1, 'POST', 'records/doc/edit'), 409);
      const draft = await request(1, 'PATCH', 'records/doc', {
        ticket: opened.ticket,
        cents: 1,
        draft: true,
      });
      assert.equal(await statusOf(0, 'POST', 'records/doc/edit'), 409);

      const other = await request(0, 'POST', 'records/other/edit');
      const refusals = [opened.ticket, other.ticket, 'no ticket', undefined].map((ticket) =>
        statusOf(0, 'PATCH', 'records/doc', { ticket, cents: 99 }),
      );
      assert.deepEqual(await Promise.all(refusals), [409, 400, 400, 400]);
      assert.equal(await centsIn('doc'), 1);

      assert.equal(await statusOf(0, 'PATCH', 'records/doc', { ticket: draft.ticket, cents: 2 }), 200);
      assert.equal(await centsIn('doc'), 2);
      assert.equal(await statusOf(1, 'POST', 'records/doc/edit'), 201);
    });
  });
});
