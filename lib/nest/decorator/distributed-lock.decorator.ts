import { type Type, UseInterceptors } from '@nestjs/common';
import { isObservable, type Observable } from 'rxjs';
import { LockUsageError } from '../../common/errors.js';
import { runAsBranch } from '../../lock/context.js';
import type { LockKey } from '../../lock/keys.js';
import type { LockMode } from '../../common/mode.js';
import { isThenable } from '../../common/thenable.js';
import { DistributedLockInterceptor } from './distributed-lock.interceptor.js';
import { type LockedMethodOptions, LockSpec } from './lock-spec.js';
import { LockedCall, synchronous, typeOnly } from './locked-call.js';
import { inMethod, methodName, replaceMethod, SPEC } from './method.js';
import type { CheckedOptions } from '../checked-options.js';
import type { KeyMistake, TemplateMistake } from '../keys/template-types.js';
import { parametersOf } from '../nest-internals.js';
import { injectService } from '../running-apps.js';

/** Taking a lock is asynchronous, so a locked method has to be. */
export type LockableMethod = (...args: never[]) => PromiseLike<unknown> | Observable<unknown>;

/** An async generator, which is locked from its first step to its last. */
export type StreamingMethod = (...args: never[]) => AsyncIterable<unknown>;

/** Fixed text, a template such as `'order:#{0}'`, or a function of the method's arguments. */
export type KeySource<Method extends LockableMethod | StreamingMethod> =
  string | ((...args: Parameters<Method>) => LockKey);

/** `never`, but the compiler infers `T` from the argument. As a member of a union, it allows nothing more. */
type Inferred<T> = [T] extends [unknown] ? never : T;

/**
 * The first signature applies only where the key surely has a mistake, and the compiler prints its return type.
 * What cannot be decided, as in a generic class, falls through to the second.
 */
export interface LockDecorator<Method, Key> {
  (
    target: [TemplateMistake<Key, Method>] extends [never] ? never : object,
    property: string | symbol,
    descriptor: { value?: Method },
  ): KeyMistake<TemplateMistake<Key, Method>>;
  (target: object, property: string | symbol, descriptor: { value?: Method }): void;
}

/** On a class with a locked method that is declared to return a plain value: a function that gives the error. */
export const SYNCHRONOUS = Symbol.for('nestjs-distributed-lock:synchronous');

/** The same for a method that coalesces and writes its own response. A resolver's `@Context()` looks just like `@Res()`, so it counts on controllers alone. */
export const OWN_RESPONSE = Symbol.for('nestjs-distributed-lock:own-response');

/** Runs the method under a lock. The same text is the same lock everywhere. */
export function DistributedLock<
  Method extends LockableMethod | StreamingMethod,
  const Key = string,
  Mode extends LockMode = LockMode,
  Permits = never,
>(
  key: KeySource<Method> | readonly KeySource<Method>[] | Inferred<Key>,
  options?: CheckedOptions<LockedMethodOptions<Method>, Mode, Permits>,
): LockDecorator<Method, Key>;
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
    if (spec.sharedRuns && takesResponse(target, property))
      Reflect.defineMetadata(OWN_RESPONSE, () => ownResponse(name), target);
    injectService(target);
  };
}

function takesResponse(target: object, property: string | symbol): boolean {
  const parameters = parametersOf(target.constructor as Type, property);
  return parameters.some(({ source }) => source === 'response' || source === 'next');
}

function ownResponse(method: string): LockUsageError {
  return new LockUsageError(
    `${method} has coalesce and takes @Res() or @Next(), so of the requests that share a run only one would get ` +
      'what it writes. Return the result, or coalesce a method that the handler calls',
  );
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
