import { UseInterceptors } from '@nestjs/common';
import { isObservable, type Observable } from 'rxjs';
import { runAsBranch } from '../../lock/context.js';
import type { LockKey } from '../../lock/keys.js';
import { isThenable } from '../../common/thenable.js';
import { DistributedLockInterceptor, SPEC } from './distributed-lock.interceptor.js';
import { type LockedMethodOptions, LockSpec } from './lock-spec.js';
import { LockedCall, synchronous, typeOnly } from './locked-call.js';
import { inMethod, methodName, replaceMethod } from './method.js';
import { injectService } from '../running-apps.js';

/** Taking a lock is asynchronous, so a locked method has to be. */
export type LockableMethod = (...args: never[]) => PromiseLike<unknown> | Observable<unknown>;

/** An async generator, which is locked from its first step to its last. */
export type StreamingMethod = (...args: never[]) => AsyncIterable<unknown>;

/** Fixed text, a template such as `'order:#{0}'`, or a function of the method's arguments. */
export type KeySource<Method extends LockableMethod | StreamingMethod> =
  string | ((...args: Parameters<Method>) => LockKey);

/** On a class with a locked method that is declared to return a plain value: a function that gives the error. */
export const SYNCHRONOUS = Symbol.for('nestjs-distributed-lock:synchronous');

/** Runs the method under a lock. The same text is the same lock everywhere. */
export function DistributedLock<Method extends LockableMethod | StreamingMethod>(
  key: KeySource<Method> | readonly KeySource<Method>[],
  options?: LockedMethodOptions<Method>,
): (target: object, property: string | symbol, descriptor: TypedPropertyDescriptor<Method>) => void;
export function DistributedLock(
  key: unknown,
  options?: unknown,
): (target: object, property: string | symbol, descriptor: PropertyDescriptor) => void {
  return (target, property, descriptor) => {
    const name = methodName(target, property, 'DistributedLock', descriptor);
    const original = descriptor.value as (...args: unknown[]) => unknown;
    const returns = declaredReturn(target, property);
    const inner = Reflect.getMetadata(SPEC, original) as LockSpec | undefined;
    const spec = inMethod(
      name,
      () => new LockSpec(key, options, name, property, returns === 'observable', inner, original),
    );
    const refusal = spec.generates ? undefined : REFUSALS[returns];

    // Wrapped now: Nest picks up a route's function before any lifecycle hook runs.
    function locked(this: unknown, ...args: unknown[]): unknown {
      const call = new LockedCall(spec, original, this, args);
      if (refusal && !call.route) throw refusal(name);
      if (spec.generates) return call.toGenerator();
      if (returns === 'observable') return call.toObservable();
      // Nest waits for a handler.
      return call.route ? call.toPromise() : runAsBranch(() => call.toPromise());
    }
    replaceMethod(descriptor, locked);

    if (!inner) UseInterceptors(DistributedLockInterceptor)(target, property, descriptor);
    Reflect.defineMetadata(SPEC, spec, locked);
    if (typeof target === 'function') return;
    if (refusal) Reflect.defineMetadata(SYNCHRONOUS, () => refusal(name), target);
    injectService(target);
  };
}

type Declared = 'observable' | 'value' | 'erased' | 'unknown';

const REFUSALS: Partial<Record<Declared, (method: string) => Error>> = {
  value: synchronous,
  erased: typeOnly,
};

/** What the compiler recorded. It records `Object` or nothing for many types, promises among them. */
function declaredReturn(target: object, property: string | symbol): Declared {
  const type = Reflect.getMetadata('design:returntype', target, property) as
    { prototype?: object } | undefined;
  const prototype = type?.prototype;
  if (type === Function) return 'erased';
  if (isObservable(prototype)) return 'observable';
  return !prototype || Object.getPrototypeOf(prototype) === null || isThenable(prototype)
    ? 'unknown'
    : 'value';
}
