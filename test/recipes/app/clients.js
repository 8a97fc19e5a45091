// Each library as an app would set it up. A client is a provider, or a field of one, and is reached in the usual way.
import { MikroOrmModule } from '@mikro-orm/nestjs';
import { EntityManager, EntitySchema, PostgreSqlDriver, RequestContext } from '@mikro-orm/postgresql';
import { ClsPluginTransactional, Transactional, TransactionHost } from '@nestjs-cls/transactional';
import { TransactionalAdapterTypeOrm } from '@nestjs-cls/transactional-adapter-typeorm';
import { getRepositoryToken, TypeOrmModule } from '@nestjs/typeorm';
import { PrismaPg } from '@prisma/adapter-pg';
import { drizzle } from 'drizzle-orm/node-postgres';
import knex from 'knex';
import { ClsModule } from 'nestjs-cls';
import pg from 'pg';
import { Sequelize } from 'sequelize';
import { DataSource, EntitySchema as TypeOrmSchema } from 'typeorm';
import * as typeormTransactional from 'typeorm-transactional';
import prisma from '../dist/prisma/index.js';

const url = process.env.DATABASE_URL;
const POOL = 4;
const pool = { connectionString: url, max: POOL };

/** `rows(tx, text)` runs a statement. */
const bySql = (rows) => ({
  read: async (tx, id) => (await rows(tx, `SELECT cents FROM wallet WHERE id = '${id}'`))[0].cents,
  write: (tx, id, cents) => rows(tx, `UPDATE wallet SET cents = ${cents} WHERE id = '${id}'`),
});
const bySqlOfPg = bySql(async (tx, text) => (await tx.query(text)).rows);

/** The client is the provider `db`. */
const provided = (useFactory, close) => ({ providers: [{ provide: 'db', useFactory }], token: 'db', close });

const TypeOrmWallet = new TypeOrmSchema({ name: 'wallet', columns: { id: { type: 'text', primary: true } } });
const typeormOptions = { type: 'postgres', url, poolSize: POOL, entities: [TypeOrmWallet] };
const typeorm = (token, transaction) => () => ({
  ...bySql((tx, text) => tx.query(text)),
  imports: [TypeOrmModule.forRoot(typeormOptions), TypeOrmModule.forFeature([TypeOrmWallet])],
  token,
  transaction,
});

class PrismaService extends prisma.PrismaClient {
  constructor() {
    super({ adapter: new PrismaPg(pool), transactionOptions: { maxWait: 60_000, timeout: 60_000 } });
  }
}
const byPrisma = {
  read: async (tx, id) => (await tx.wallet.findUnique({ where: { id } })).cents,
  write: (tx, id, cents) => tx.wallet.update({ where: { id }, data: { cents } }),
  transaction: (db, work) => db.$transaction(work),
};
const extended = (client) => client.$extends({ client: { $hello: () => 'hello' } });

const MikroWallet = new EntitySchema({
  name: 'Wallet',
  properties: { id: { type: 'text', primary: true }, cents: { type: 'bigint' } },
});
const mikroOrm = (transaction) => () => ({
  imports: [
    MikroOrmModule.forRoot({
      driver: PostgreSqlDriver,
      clientUrl: url,
      entities: [MikroWallet],
      pool: { max: POOL },
      logger() {},
    }),
  ],
  token: EntityManager,
  transaction,
  read: async (em, id) => (await em.findOne(MikroWallet, id)).cents,
  // The flush at the end of the transaction writes it.
  write: async (em, id, cents) => void ((await em.findOne(MikroWallet, id)).cents = cents),
});

const knexWith = (transaction) => () => ({
  ...provided(
    () => knex({ client: 'pg', connection: url, pool: { max: POOL } }),
    (db) => db.destroy(),
  ),
  ...bySql(async (tx, text) => (await tx.raw(text)).rows),
  transaction,
});

/** An adapter for a library that has no row. */
const pgAdapter = {
  connectionToken: undefined,
  connection: new pg.Pool(pool),
  optionsFactory: (connections) => ({
    getFallbackInstance: () => connections,
    async wrapWithTransaction(_options, work, setTx) {
      const client = await connections.connect();
      try {
        await client.query('BEGIN');
        setTx(client);
        const result = await work();
        await client.query('COMMIT');
        return result;
      } catch (error) {
        await client.query('ROLLBACK');
        throw error;
      } finally {
        client.release();
      }
    },
  }),
};

const mongooseWith = (transaction) => async () => {
  const { default: mongoose } = await import('mongoose');
  const connection = mongoose.createConnection(process.env.MONGO_URL);
  const Wallet = connection.model('Wallet', new mongoose.Schema({ _id: String, cents: Number }));
  return {
    ...provided(
      () => Wallet,
      () => connection.close(),
    ),
    transaction,
    read: async (session, id) => (await Wallet.findById(id).session(session)).cents,
    write: (session, id, cents) => Wallet.updateOne({ _id: id }, { cents }, { session }),
  };
};

typeormTransactional.initializeTransactionalContext();

/**
 * `transaction(db, work)` runs `work(tx)` in a transaction, where `db` is the provider `token`. A library with a
 * `decorator` has `current(db)` too, which gives the `tx` of the running call.
 */
export const CLIENTS = {
  TypeORM: typeorm(DataSource, (db, work) => db.transaction('READ COMMITTED', work)),
  "TypeORM, by a repository's manager": typeorm(getRepositoryToken(TypeOrmWallet), (wallets, work) =>
    wallets.manager.transaction(work),
  ),
  'TypeORM, by a new manager': typeorm(DataSource, (db, work) => db.createEntityManager().transaction(work)),
  Prisma: () => ({
    ...byPrisma,
    providers: [PrismaService],
    token: PrismaService,
    close: (db) => db.$disconnect(),
  }),
  'Prisma, extended in a field and again for each call': () => ({
    ...byPrisma,
    ...provided(
      () => ({ client: extended(extended(new PrismaService())) }),
      (db) => db.client.$disconnect(),
    ),
    transaction: (db, work) => extended(db.client).$transaction(work),
  }),
  'MikroORM, in a request context': mikroOrm((em, work) =>
    RequestContext.create(em, () => em.transactional(work)),
  ),
  'MikroORM, on a fork': mikroOrm((em, work) => em.fork().transactional(work)),
  'Drizzle, made in onModuleInit': () => ({
    ...provided(
      () => ({
        onModuleInit() {
          this.client = drizzle({ connection: pool });
        },
      }),
      (db) => db.client.$client.end(),
    ),
    ...bySql(async (tx, text) => (await tx.execute(text)).rows),
    transaction: (db, work) => db.client.transaction(work),
  }),
  Knex: knexWith((db, work) => db.transaction(work).on('query', () => {})),
  'Knex, committed by hand': knexWith((db, work) =>
    db.transaction((tx) => void work(tx).then(tx.commit, tx.rollback)),
  ),
  Sequelize: () => ({
    ...provided(
      () => new Sequelize(url, { logging: false, pool: { max: POOL } }),
      (db) => db.close(),
    ),
    ...bySql(async (transaction, text) => (await transaction.sequelize.query(text, { transaction }))[0]),
    transaction: (db, work) => db.transaction({}, work),
  }),
  'nestjs-cls on TypeORM': () => {
    const base = typeorm(TransactionHost, (host, work) => host.withTransaction(() => work(host.tx)))();
    const adapter = new TransactionalAdapterTypeOrm({ dataSourceToken: DataSource });
    const plugins = [new ClsPluginTransactional({ imports: [TypeOrmModule], adapter })];
    const imports = [...base.imports, ClsModule.forRoot({ plugins })];
    return { ...base, imports, decorator: Transactional(), current: (host) => host.tx };
  },
  'nestjs-cls on an adapter of its own': () => ({
    ...bySqlOfPg,
    imports: [ClsModule.forRoot({ plugins: [new ClsPluginTransactional({ adapter: pgAdapter })] })],
    token: TransactionHost,
    transaction: (host, work) => host.withTransaction(() => work(host.tx)),
    decorator: Transactional(),
    current: (host) => host.tx,
  }),
  'typeorm-transactional': () => ({
    ...provided(
      () => typeormTransactional.addTransactionalDataSource(new DataSource(typeormOptions)).initialize(),
      (db) => db.destroy().then(() => typeormTransactional.deleteDataSourceByName('default')),
    ),
    ...bySql((tx, text) => tx.query(text)),
    transaction: (db, work) => typeormTransactional.runInTransaction(() => work(db.manager)),
    decorator: typeormTransactional.Transactional(),
    current: (db) => db.manager,
  }),
  Mongoose: mongooseWith((Wallet, work) => Wallet.db.transaction(work)),
  'Mongoose, by a session': mongooseWith(async (Wallet, work) => {
    const session = await Wallet.startSession();
    return session.withTransaction(work).finally(() => session.endSession());
  }),
};
