import { field, hasMethods, ownField } from './fields.js';

/**
 * What a library's method does:
 * - `transaction` runs its first function argument in a database transaction.
 * - `factory` returns another client, or a promise of one.
 * - `event` calls listeners and waits for none of them.
 */
export type MethodKind = 'transaction' | 'factory' | 'event';

export interface Library {
  /** The object whose methods are wrapped, if `value` belongs to this library. */
  readonly clientOf: (value: object) => unknown;
  /** A client need not have all of them. */
  readonly methods: Readonly<Record<string, MethodKind>>;
  /** The fields in which the library's other objects, such as repositories and models, keep a client. */
  readonly keptIn?: readonly string[];
}

const TYPEORM_CLASSES = new Set<unknown>(
  ['DataSource', 'EntityManager', 'MongoEntityManager', 'SqljsEntityManager'].map((name) => Symbol.for(name)),
);
const DRIZZLE_CLASS = Symbol.for('drizzle:entityKind');

function withMethods(...names: string[]): Library['clientOf'] {
  return (value) => hasMethods(value, ...names) && value;
}

/** Clients are known by their shape, as none of these libraries is a dependency. */
export const LIBRARIES: Readonly<Record<string, Library>> = {
  // typeorm-transactional calls the DataSource's `transaction`, so it needs no row.
  typeorm: {
    clientOf: (value) => TYPEORM_CLASSES.has(ownField(value, '@instanceof')) && value,
    methods: { transaction: 'transaction', createEntityManager: 'factory' },
    keptIn: ['manager'],
  },
  // A client is a proxy. It and all its extensions, also later ones, read their methods from the object behind it.
  prisma: {
    clientOf: (value) => ownField(value, '_appliedParent') && Reflect.get(value, '_originalClient'),
    methods: { $transaction: 'transaction' },
  },
  // Every fork's `transactional` calls the connection's, whose callback includes the final flush.
  'mikro-orm': {
    clientOf: (value) => {
      const driver = ownField(value, 'driver');
      return hasMethods(driver, 'createEntityManager', 'nativeInsert') && ownField(driver, 'connection');
    },
    methods: { transactional: 'transaction' },
    keptIn: ['em'],
  },
  // By its session, as `withReplicas` returns a plain object.
  drizzle: {
    clientOf: (value) => field(field(ownField(value, 'session'), 'constructor'), DRIZZLE_CLASS) && value,
    methods: { transaction: 'transaction' },
  },
  knex: {
    clientOf: withMethods('transactionProvider', 'queryBuilder'),
    methods: { transaction: 'transaction', withUserParams: 'factory' },
  },
  sequelize: {
    clientOf: withMethods('getQueryInterface', 'authenticate'),
    methods: { transaction: 'transaction' },
    keptIn: ['sequelize'],
  },
  // `connection.transaction` starts a session and calls its `withTransaction`.
  mongoose: {
    clientOf: withMethods('openUri', 'startSession'),
    methods: { startSession: 'factory', useDb: 'factory', withTransaction: 'transaction' },
    keptIn: ['db'],
  },
  mongodb: {
    clientOf: withMethods('withSession', 'startSession', 'db'),
    methods: { startSession: 'factory', withTransaction: 'transaction' },
    keptIn: ['client'],
  },
  // The adapter behind `@Transactional()`, which may be one for a library that has no row here.
  'nestjs-cls': {
    clientOf: withMethods('wrapWithTransaction', 'getFallbackInstance'),
    methods: { wrapWithTransaction: 'transaction' },
  },
  eventemitter2: {
    clientOf: withMethods('emitAsync', 'onAny'),
    methods: { emit: 'event' },
  },
  cqrs: {
    clientOf: withMethods('publishAll', 'registerSagas'),
    methods: { publish: 'event', publishAll: 'event' },
  },
};
