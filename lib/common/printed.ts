import { inspect } from 'node:util';

/** Makes loggers and `JSON.stringify` show only the summary, as the object's fields lead to other locks and to the password. */
export function printAs<T extends object>(
  type: { prototype: T; name: string },
  summary: (value: T) => object,
): void {
  function value(this: T): object {
    return summary(this);
  }
  const method = { value, configurable: true, writable: true };
  Object.defineProperties(type.prototype, { toJSON: method, [inspect.custom]: method });
}

/** Makes the fields non-enumerable, which hides them from printers that ignore a summary, such as `console.dir`. */
export function concealFields(value: object): void {
  for (const name of Object.keys(value)) Object.defineProperty(value, name, { enumerable: false });
}
