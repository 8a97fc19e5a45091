// Finding, wrapping and restoring, on clients of the right shape. The real libraries run in test/recipes.
import { mock } from 'node:test';
import { jest } from '@jest/globals';
import { LazyModuleLoader } from '@nestjs/core';
import { EventEmitter2 } from '@nestjs/event-emitter';
import { UserCallbacks } from '../../lib/common/user-callbacks.js';
import { currentScope } from '../../lib/index.js';
import { Libraries } from '../../lib/nest/libraries/libraries.js';
import { DistributedLockTestingModule } from '../../lib/addons/testing/index.js';
import { bootModule, moduleOf } from '../support/nest.js';

class Manager {
  '@instanceof' = Symbol.for('EntityManager');

  transaction(...args: any[]): any {
    const callback = args.find((arg) => typeof arg === 'function');
    return callback ? callback(this, ...args) : args;
  }
}

class DataSource extends Manager {
  override '@instanceof' = Symbol.for('DataSource');
  manager = new Manager();

  createEntityManager() {
    return new Manager();
  }
}

const callbacks = new UserCallbacks(console);

function wrap(instances: unknown[], { transactions = true, libraries = new Libraries() } = {}) {
  libraries.wrap(instances, { transactions, callbacks });
  return libraries;
}

function inScope() {
  try {
    return Boolean(currentScope());
  } catch {
    return false;
  }
}

const keepsLocks = (client: Manager) => client.transaction(inScope);

describe('finding clients', () => {
  it('looks at providers, their fields, and the client that a repository keeps', () => {
    const [provider, inField, inRepository] = [new DataSource(), new Manager(), new Manager()];
    wrap([undefined, 'text', provider, { db: inField, wallets: { manager: inRepository } }]);
    expect([provider, provider.manager, inField, inRepository].map(keepsLocks)).toEqual([
      true,
      true,
      true,
      true,
    ]);
  });

  it('finds a client that is a function, and replaces its read-only method', () => {
    const knex = Object.assign(() => {}, { queryBuilder() {}, transactionProvider() {} }) as any;
    Object.defineProperty(knex, 'transaction', { value: (work) => work(), configurable: true });
    const before = Object.getOwnPropertyDescriptors(knex);
    const libraries = wrap([knex]);
    expect(keepsLocks(knex)).toBe(true);
    libraries.restore();
    expect(Object.getOwnPropertyDescriptors(knex)).toEqual(before);
  });

  it('finds a client behind a proxy, and wraps it once', () => {
    const client = new Manager();
    const libraries = wrap([new Proxy(client, {})]);
    const wrapper = client.transaction;
    wrap([client], { libraries });
    expect(client.transaction).toBe(wrapper);
    expect(keepsLocks(client)).toBe(true);
  });

  it('calls no getter, and reads nothing from a mock that answers every read', () => {
    const get = jest.fn();
    const names = ['db', 'manager', 'session', 'driver', '@instanceof', 'emitAsync', '_appliedParent'];
    const getters = Object.defineProperties({}, Object.fromEntries(names.map((name) => [name, { get }])));
    wrap([getters, { field: Object.create(getters) }, new Proxy({}, { get })]);
    expect(get).not.toHaveBeenCalled();
  });

  it('goes on after values that throw, have no end or are frozen', () => {
    const { proxy: revoked, revoke } = Proxy.revocable({}, {});
    revoke();
    const endless = new Proxy({}, { getPrototypeOf: () => endless });
    const [frozen, client] = [Object.freeze(new Manager()), new Manager()];
    wrap([revoked, endless, frozen, { revoked, client }]);
    expect([frozen, client].map(keepsLocks)).toEqual([false, true]);
  });

  it.each([
    ['jest', jest.fn()],
    ['node:test', mock.fn()],
  ])('leaves a mock of %s alone', (_, transaction) => {
    const client = Object.assign(new Manager(), { transaction });
    wrap([client]);
    expect(client.transaction).toBe(transaction);
  });

  it('patches no prototype', () => {
    class Events extends EventEmitter2 {}
    wrap([Events, Events.prototype, new Events()]);
    expect(Object.getOwnPropertyNames(Events.prototype)).toEqual(['constructor']);
  });

  it('wraps only the events with transactions: false', () => {
    const [client, emitter] = [new DataSource(), new EventEmitter2()];
    wrap([client, emitter], { transactions: false });
    expect([client, client.createEntityManager()].map(keepsLocks)).toEqual([false, false]);
    expect(emitter.emit).not.toBe(EventEmitter2.prototype.emit);
    expect(emitter.emitAsync).toBe(EventEmitter2.prototype.emitAsync);
  });
});

describe('a wrapped method', () => {
  let client: DataSource;
  beforeEach(() => void wrap([(client = new DataSource())]));

  it('passes on `this`, the arguments and the result', async () => {
    const result = client.transaction('SERIALIZABLE', async (...args) => args, { timeout: 1 });
    expect(await result).toEqual([client, 'SERIALIZABLE', expect.any(Function), { timeout: 1 }]);
  });

  it('stays synchronous', () => {
    expect(client.transaction(() => 7)).toBe(7);
    expect(() => client.transaction(() => JSON.parse('{'))).toThrow(SyntaxError);
  });

  it('leaves a call without a callback alone', () => {
    expect(client.transaction('SERIALIZABLE')).toEqual(['SERIALIZABLE']);
  });

  it('keeps its name, and adds no key to the client', () => {
    expect(client.transaction.name).toBe('transaction');
    expect(Object.keys(client)).toEqual(Object.keys(new DataSource()));
  });

  it('calls a spy that is put on the prototype later', () => {
    const spy = jest.spyOn(Manager.prototype, 'transaction').mockReturnValue('spied');
    const result = client.transaction(() => {});
    spy.mockRestore();
    expect(result).toBe('spied');
  });

  it('wraps the clients that it makes', () => {
    expect(keepsLocks(client.createEntityManager())).toBe(true);
  });
});

describe('closing the app', () => {
  it('leaves the clients as they were, and what they made keeps no locks', () => {
    const [client, emitter] = [new DataSource(), new EventEmitter2()];
    const libraries = wrap([client, emitter]);
    const made = client.createEntityManager();
    libraries.restore();
    expect(Reflect.ownKeys(client)).toEqual(Reflect.ownKeys(new DataSource()));
    expect(Object.hasOwn(emitter, 'emit')).toBe(false);
    expect([client, client.manager, made].map(keepsLocks)).toEqual([false, false, false]);
  });

  it.each([0, 1])('leaves a shared client wrapped until both apps have closed, app %d first', (first) => {
    const client = new Manager();
    const apps = [wrap([client]), wrap([client])];
    apps[first].restore();
    expect(keepsLocks(client)).toBe(true);
    apps[1 - first].restore();
    expect(Object.hasOwn(client, 'transaction')).toBe(false);
  });

  it("keeps another's later wrapper, and only passes its calls on", () => {
    const client = new Manager();
    const libraries = wrap([client]);
    const traced = (client.transaction = client.transaction.bind(client));
    libraries.restore();
    expect(client.transaction).toBe(traced);
    expect(keepsLocks(client)).toBe(false);
  });

  it('lets the next app wrap the client again', () => {
    const client = new Manager();
    wrap([client]).restore();
    wrap([client]);
    expect(keepsLocks(client)).toBe(true);
  });
});

describe('in an app', () => {
  const boot = (imports, options = {}) =>
    bootModule(moduleOf({ imports: [...imports, DistributedLockTestingModule.forRoot(options)] }));
  const providing = (useValue: object) => moduleOf({ providers: [{ provide: 'db', useValue }] });

  it("a client is wrapped from another module's first hook to its last", async () => {
    const client = new Manager();
    const seen: boolean[] = [];
    const look = () => void seen.push(keepsLocks(client));
    const module = providing({ client, onModuleInit: look, onApplicationShutdown: look });
    const { app } = await boot([{ module, global: true }]);
    await app.close();
    look();
    expect(seen).toEqual([true, true, false]);
  });

  it.each(['onModuleInit', 'onApplicationBootstrap'])(
    'a client that is made in %s is found',
    async (hook) => {
      const db: any = { [hook]: () => (db.client = new Manager()) };
      await boot([providing(db)]);
      expect(keepsLocks(db.client)).toBe(true);
    },
  );

  it('the client of a lazily loaded module is found', async () => {
    const client = new Manager();
    const { app } = await boot([]);
    await app.get(LazyModuleLoader).load(() => providing(client));
    expect(keepsLocks(client)).toBe(true);
  });

  it('transactions: false leaves the client alone', async () => {
    const client = new Manager();
    await boot([providing(client)], { transactions: false });
    expect(Object.hasOwn(client, 'transaction')).toBe(false);
  });
});
