import { LockError, LockUsageError } from '../../common/errors.js';

/** On a locked method: its `LockSpec`. */
export const SPEC = Symbol.for('nestjs-distributed-lock:spec');

/** Runs `check`, and has its lock errors name the method. */
export function inMethod<T>(method: string, check: () => T): T {
  try {
    return check();
  } catch (error) {
    if (error instanceof LockError) nameMethod(error, method);
    throw error;
  }
}

export function nameMethod(error: Error, method: string): void {
  const { message, stack } = error;
  if (message.includes(method)) return;
  error.message = `${message} (in ${method})`;
  // The stack, which is what gets printed, has its own copy of the message.
  error.stack = stack?.replace(message, () => error.message);
}

export function methodName(
  target: object,
  property: string | symbol,
  decorator: string,
  descriptor?: PropertyDescriptor,
): string {
  const owner = typeof target === 'function' ? target : target.constructor;
  const name = property === undefined ? owner.name : `${owner.name}.${String(property)}`;
  if (typeof descriptor?.value === 'function') return name;
  throw new LockUsageError(`@${decorator} works on methods, and ${name} is not one`);
}

/** Puts `wrapper` in the method's place, with its name, its length and what other decorators have noted on it. */
export function replaceMethod(descriptor: PropertyDescriptor, wrapper: object): void {
  const original = descriptor.value as () => unknown;
  Object.defineProperties(wrapper, { name: { value: original.name }, length: { value: original.length } });
  for (const key of Reflect.getOwnMetadataKeys(original)) {
    Reflect.defineMetadata(key, Reflect.getOwnMetadata(key, original), wrapper);
  }
  descriptor.value = wrapper;
}
