// Each row of the table of libraries, with the real library and database, from two processes.
import assert from 'node:assert/strict';
import { after, before, describe, it } from 'node:test';
import { fileURLToPath } from 'node:url';
import { run } from '../../tooling/redis/run.js';
import { startMongo } from './mongodb.js';
import { startReplica } from './replica.js';

const { MONGOD_BIN } = process.env;

// The names in app/clients.js. The first of a library also gets the slow test, the deadlock.
const LIBRARIES = [
  ['TypeORM', "TypeORM, by a repository's manager", 'TypeORM, by a new manager'],
  ['Prisma', 'Prisma, extended in a field and again for each call'],
  ['MikroORM, in a request context', 'MikroORM, on a fork'],
  ['Drizzle, made in onModuleInit'],
  ['Knex', 'Knex, committed by hand'],
  ['Sequelize'],
  ['nestjs-cls on TypeORM', 'nestjs-cls on an adapter of its own'],
  ['typeorm-transactional'],
  ['Mongoose', 'Mongoose, by a session'],
];

export function generatePrismaClient() {
  const cwd = fileURLToPath(new URL('.', import.meta.url));
  // With these, Prisma downloads no engine and asks for no update.
  const env = { ...process.env, PRISMA_SCHEMA_ENGINE_BINARY: process.execPath, CHECKPOINT_DISABLE: '1' };
  return run(process.execPath, ['node_modules/prisma/build/index.js', 'generate'], { cwd, env });
}

/** `world()` gives the servers' URLs, and the functions that open and read a wallet in PostgreSQL. */
export function describeLibraries(world) {
  describe('a lock inside a transaction, with no decorator or option', () => {
    let replicas = [];
    let mongo;
    let wallets = 0;
    const onBoth = (...command) => Promise.all(replicas.map((replica) => replica.ask(...command)));

    before(async () => {
      if (MONGOD_BIN) mongo = await startMongo(MONGOD_BIN);
      replicas = [0, 1].map(() => startReplica({ ...world().env, MONGO_URL: mongo?.url }, 'libraries'));
      await Promise.all(replicas.map(({ ready }) => ready));
    });

    after(async () => {
      await Promise.all(replicas.map(({ stop }) => stop()));
      await mongo?.stop();
    });

    function describeClient(name, isFirst) {
      const onMongo = name.startsWith('Mongoose');
      const centsIn = async (id) =>
        onMongo ? (await mongo.wallets.findOne({ _id: id })).cents : world().centsIn(id);
      async function open() {
        const id = `library-${++wallets}`;
        await (onMongo ? mongo.wallets.insertOne({ _id: id, cents: 0 }) : world().open(id));
        return id;
      }
      async function centsAfter(...command) {
        const id = await open();
        await onBoth(...command, id, 20);
        return centsIn(id);
      }

      describe(name, { skip: onMongo && !MONGOD_BIN && 'MONGOD_BIN names no mongod' }, () => {
        before(() => onBoth('boot', name));

        it('40 increments give 40', async () => assert.equal(await centsAfter('increment'), 40));

        if (/nestjs-cls|typeorm-transactional/.test(name)) {
          it('also with our decorator above or below @Transactional()', async () => {
            assert.equal(await centsAfter('incrementDecorated', 'lockAbove'), 40);
            assert.equal(await centsAfter('incrementDecorated', 'lockBelow'), 40);
          });
        }

        it('the lock is held until the commit, and free after it', async () => {
          const id = await open();
          await replicas[0].ask('begin', id);
          assert.notEqual(await replicas[1].ask('inspect', `wallet:${id}`), null);
          assert.equal(await replicas[0].ask('finish'), 'committed');
          assert.equal(await replicas[1].ask('inspect', `wallet:${id}`), null);
          assert.equal(await centsIn(id), 1);
        });

        // There the app has sent the commit before the callback's end can be seen.
        if (name !== 'Knex, committed by hand') {
          it('a lock that is lost before the commit rolls back', async () => {
            const id = await open();
            await replicas[0].ask('begin', id);
            await replicas[0].ask('loseLock', `wallet:${id}`);
            assert.equal(await replicas[0].ask('finish'), 'LockLostError');
            assert.equal(await centsIn(id), 0);
          });
        }

        if (isFirst) {
          it('of two in opposite orders, one fails within 5 s and the other commits', async () => {
            const ids = [await open(), await open()];
            await Promise.all(replicas.map((replica, at) => replica.ask('begin', ids[at])));
            const started = performance.now();
            const outcomes = await Promise.all(
              replicas.map((replica, at) => replica.ask('finish', ids[1 - at])),
            );
            assert.ok(performance.now() - started < 5000);
            assert.deepEqual(outcomes.sort(), ['LockDeadlockError', 'committed']);
            assert.deepEqual([await centsIn(ids[0]), await centsIn(ids[1])], [1, 1]);
          });
        }

        it('with transactions: false, the lock is free before the commit', async (t) => {
          await onBoth('boot', name, { transactions: false });
          const id = await open();
          await replicas[0].ask('begin', id);
          assert.equal(await replicas[1].ask('inspect', `wallet:${id}`), null);
          assert.equal(await replicas[0].ask('finish'), 'committed');
          // MongoDB finds the conflict itself, and runs the callback again.
          if (onMongo) return;
          const cents = await centsAfter('increment');
          t.diagnostic(`40 increments gave ${cents}.`);
          assert.ok(cents < 40);
        });
      });
    }

    for (const names of LIBRARIES) names.forEach((name, at) => describeClient(name, at === 0));
  });
}
