// The manual's recipes, from two app processes, on a real PostgreSQL and a real Redis.
import assert from 'node:assert/strict';
import { after, before, describe, it } from 'node:test';
import { Queue } from 'bullmq';
import pg from 'pg';
import { startRedis, until } from '../../tooling/redis/index.js';
import { describeLibraries } from './libraries.js';
import { buildRecipes } from './manual.js';
import { startPostgres } from './postgres.js';
import { startReplica } from './replica.js';

describe('the recipes', { timeout: 300_000 }, () => {
  const cleanUps = [];
  let redis, db, env, replicas;

  const onBoth = (...command) => Promise.all(replicas.map((replica) => replica.ask(...command)));
  const open = (id) => db.query('INSERT INTO wallet (id, cents) VALUES ($1, 0)', [id]);
  const centsIn = async (id) =>
    Number((await db.query('SELECT cents FROM wallet WHERE id = $1', [id])).rows[0].cents);

  before(async () => {
    buildRecipes();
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
    await queue.addBulk(jobs);
    await until(async () => (await queue.getCompletedCount()) === jobs.length, { timeout: 60_000 });
    for (const account of accounts) assert.equal(await centsIn(account), 4);
    assert.ok(
      (await onBoth('busy')).some((count) => count > 0),
      'no job met a busy lock',
    );
  });

  describe('with tickets', () => {
    let queue;
    before(() => {
      queue = new Queue('export', { connection: { host: redis.host, port: redis.port } });
      cleanUps.push(() => queue.close());
    });

    async function request(replica, method, path, { ticket, cents } = {}) {
      const response = await fetch(`${await replicas[replica].ask('url')}/${path}`, {
        method,
        headers: { 'content-type': 'application/json', ...(ticket && { 'lock-ticket': ticket }) },
        body: JSON.stringify({ cents }),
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
      const draft = await request(1, 'PATCH', 'records/doc', { ticket: opened.ticket, cents: 1 });
      assert.equal(await statusOf(0, 'POST', 'records/doc/edit'), 409);

      const other = await request(0, 'POST', 'records/other/edit');
      const refusals = [opened.ticket, other.ticket, 'no ticket', undefined].map((ticket) =>
        statusOf(0, 'PUT', 'records/doc', { ticket, cents: 99 }),
      );
      assert.deepEqual(await Promise.all(refusals), [409, 400, 400, 400]);
      assert.equal(await centsIn('doc'), 1);

      assert.equal(await statusOf(0, 'PUT', 'records/doc', { ticket: draft.ticket, cents: 2 }), 200);
      assert.equal(await centsIn('doc'), 2);
      assert.equal(await statusOf(1, 'POST', 'records/doc/edit'), 201);
    });
  });
});
