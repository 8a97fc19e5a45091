// Reads users' objects through property descriptors: no getter runs, and a mock that answers every read shows no method.

export function isObject(value: unknown): value is object {
  return (typeof value === 'object' && value !== null) || typeof value === 'function';
}

export function ownField(target: unknown, key: PropertyKey): unknown {
  return isObject(target) ? Object.getOwnPropertyDescriptor(target, key)?.value : undefined;
}

/** A data property of `target` or of its prototypes. */
export function field(target: unknown, key: PropertyKey): unknown {
  // A proxy can make up a chain of prototypes that has no end.
  for (let depth = 0; isObject(target) && depth < 32; depth++, target = Object.getPrototypeOf(target)) {
    const descriptor = Object.getOwnPropertyDescriptor(target, key);
    if (descriptor) return descriptor.value;
  }
  return undefined;
}

export function hasMethods(target: unknown, ...names: string[]): boolean {
  return names.every((name) => typeof field(target, name) === 'function');
}

/** The values of the own data fields. The elements of an array or a buffer are not fields. */
export function ownFields(target: object): unknown[] {
  if (Array.isArray(target) || ArrayBuffer.isView(target)) return [];
  return Reflect.ownKeys(target).map((key) => ownField(target, key));
}
