import { OptionReader } from '../../common/option-reader.js';
import { type Keys, parseKey } from '../../lock/keys.js';
import { LockUsageError } from '../../common/errors.js';
import type { Lock } from '../../lock/lock.js';
import { type CallOptions, type LockOptions, readOptions } from '../../lock/options.js';
import { inMethod, methodName } from '../decorator/method.js';
import { injectService } from '../running-apps.js';

export type WhileLeaderOptions = Pick<
  LockOptions,
  'watchdogTimeout' | 'maxBlockTime' | 'fencing' | 'name'
> & {
  /** Methods that share a key this way stand in one election, and all run on its winner. Default `false`. */
  shared?: boolean;
};

export interface LeaderSpec {
  readonly property: string | symbol;
  /** `Class.method`, for messages. */
  readonly method: string;
  readonly keys: Keys;
  readonly options: CallOptions;
  readonly shared: boolean;
}

const LEADERS = Symbol.for('nestjs-distributed-lock:leaders');

/**
 * Starts the method after bootstrap on one replica at a time, and passes it the lock. The replica leads for as long
 * as the method runs, and the method should end when `lock.signal` aborts.
 */
export function WhileLeader(
  key: string,
  options?: WhileLeaderOptions,
): <Method extends (lock: Lock) => PromiseLike<unknown>>(
  target: object,
  property: string | symbol,
  descriptor: TypedPropertyDescriptor<Method>,
) => void {
  return (target, property, descriptor) => {
    const method = methodName(target, property, 'WhileLeader', descriptor);
    if (typeof target === 'function' || inMethod(method, () => parseKey(key)).includes('#{')) {
      throw new LockUsageError(
        `@WhileLeader on ${method} needs an instance method and a key without placeholders`,
        { key },
      );
    }
    const { parsed, shared } = inMethod(method, () => {
      const read = new OptionReader(
        options ?? {},
        ['watchdogTimeout', 'maxBlockTime', 'fencing', 'name', 'shared'],
        { key },
      );
      return { parsed: readOptions(read), shared: read.flag('shared') ?? false };
    });
    const spec: LeaderSpec = {
      property,
      method,
      keys: [key],
      options: { ...parsed, name: parsed.name ?? key, method, waitTime: Infinity, outageWaitTime: Infinity },
      shared,
    };
    const others = leadersOf(target).filter((other) => other.property !== property);
    Reflect.defineMetadata(LEADERS, [...others, spec], target);
    injectService(target);
  };
}

export function leadersOf(target: object): LeaderSpec[] {
  return (Reflect.getMetadata(LEADERS, target) ?? []) as LeaderSpec[];
}
