import { unawaited } from '../../lock/context.js';
import type { UserCallbacks } from '../../common/user-callbacks.js';
import { runTransaction } from '../../lock/scopes/transaction.js';
import { field, isObject, ownField } from './fields.js';
import type { Library } from './table.js';

type Method = (...args: unknown[]) => unknown;

const byWrapper = new WeakMap<object, WrappedMethod>();
// One wrapped method may hand its callback to another, as TypeORM's DataSource does to its manager.
const guardedCallbacks = new WeakSet<object>();

/** One method of one client, wrapped once however many apps share the client. */
export class WrappedMethod {
  private readonly apps = new Map<object, UserCallbacks>();
  private unwrap: (() => void) | undefined;

  private constructor(private readonly library: Library) {}

  /** Undefined if the client has no such method, or a mock in its place. */
  static of(client: object, name: string, library: Library): WrappedMethod | undefined {
    const existing = byWrapper.get(field(client, name) as object);
    if (existing) return existing;
    const method = new WrappedMethod(library);
    method.unwrap = method.install(client, name);
    return method.unwrap && method;
  }

  addApp(app: object, callbacks: UserCallbacks): void {
    this.apps.set(app, callbacks);
  }

  removeApp(app: object): void {
    this.apps.delete(app);
    if (this.apps.size === 0) this.unwrap?.();
  }

  /** Returns what undoes it. A wrapper that stays, as under a later spy, only passes calls on once no app is left. */
  private install(client: object, name: string): (() => void) | undefined {
    const original = field(client, name);
    if (typeof original !== 'function' || byWrapper.has(original) || isMock(original)) return undefined;
    const own = Object.getOwnPropertyDescriptor(client, name);
    const prototype = Object.getPrototypeOf(client) as Record<string, Method>;
    // A proxy has the method's name, length and properties.
    const wrapper = new Proxy(original as Method, {
      // An inherited method is read at each call, as a tracer or a spy may replace it later.
      apply: (method, self, args) =>
        this.call(name, args, (...given) => Reflect.apply(own ? method : prototype[name]!, self, given)),
    });
    const descriptor = { configurable: true, writable: true, ...own, value: wrapper };
    if (!Reflect.defineProperty(client, name, descriptor)) return undefined;
    byWrapper.set(wrapper, this);
    return () => {
      if (ownField(client, name) !== wrapper) return;
      if (own) Reflect.defineProperty(client, name, own);
      else Reflect.deleteProperty(client, name);
    };
  }

  private call(name: string, args: unknown[], original: Method): unknown {
    const [callbacks] = this.apps.values();
    if (!callbacks) return original(...args);
    const kind = this.library.methods[name];
    if (kind === 'event') return unawaited(() => original(...args));
    if (kind === 'transaction') return callTransaction(original, args, callbacks);
    const made = original(...args);
    return made instanceof Promise ? made.then((client) => this.adopt(client)) : this.adopt(made);
  }

  /** What a factory makes is short-lived and not remembered. Its wrappers work for as long as the factory's does. */
  private adopt(client: unknown): unknown {
    if (isObject(client)) for (const name in this.library.methods) this.install(client, name);
    return client;
  }
}

function callTransaction(original: Method, args: unknown[], callbacks: UserCallbacks): unknown {
  const index = args.findIndex((arg) => typeof arg === 'function');
  if (index < 0 || guardedCallbacks.has(args[index] as Method)) return original(...args);
  let knex: { _promise: unknown } | undefined;
  const begin = (callback: Method): unknown => {
    guardedCallbacks.add(callback);
    const result = original(...args.map((arg, at) => (at === index ? callback : arg)));
    if (!(ownField(result, '_promise') instanceof Promise)) return result;
    knex = result as typeof knex;
    return knex!._promise;
  };
  const result = runTransaction(begin, args[index] as Method, callbacks);
  // Knex returns an emitter with methods of its own, whose `then` and `catch` follow this field.
  return knex ? Object.assign(knex, { _promise: result }) : result;
}

/** Of jest, vitest, node:test or sinon, whose assertions would not accept a wrapper. */
function isMock(method: object): boolean {
  return Boolean(Reflect.get(method, 'mock') ?? Reflect.get(method, 'isSinonProxy'));
}
