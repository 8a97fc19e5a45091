import type { UserCallbacks } from '../../common/user-callbacks.js';
import { isObject, ownField, ownFields } from './fields.js';
import { LIBRARIES } from './table.js';
import { WrappedMethod } from './wrapped-method.js';

const ROWS = Object.values(LIBRARIES);
const CLIENT_FIELDS = ROWS.flatMap(({ keptIn = [] }) => keptIn);

/** Finds one app's database clients and event buses, and wraps their methods until the app closes. */
export class Libraries {
  private readonly wrapped = new Set<WrappedMethod>();

  /** Looks at `instances` and their own data fields. A repeated call wraps only what is new. */
  wrap(instances: Iterable<unknown>, options: { transactions: boolean; callbacks: UserCallbacks }): void {
    const values = expand(expand(instances, ownFields), (value) =>
      CLIENT_FIELDS.map((name) => ownField(value, name)),
    );
    for (const value of values) unlessRefused(() => this.wrapClient(value, options));
  }

  restore(): void {
    for (const method of this.wrapped) unlessRefused(() => method.removeApp(this));
    this.wrapped.clear();
  }

  private wrapClient(value: object, { transactions, callbacks }: Parameters<Libraries['wrap']>[1]): void {
    if (isPrototype(value)) return;
    for (const library of ROWS) {
      const client = library.clientOf(value);
      if (!isObject(client)) continue;
      for (const [name, kind] of Object.entries(library.methods)) {
        const method = (transactions || kind === 'event') && WrappedMethod.of(client, name, library);
        if (!method) continue;
        method.addApp(this, callbacks);
        this.wrapped.add(method);
      }
    }
  }
}

/** The objects among `values`, and those that `fieldsOf` finds in them. */
function expand(values: Iterable<unknown>, fieldsOf: (value: object) => unknown[]): Set<object> {
  const found = new Set([...values].filter(isObject));
  for (const value of [...found]) {
    unlessRefused(() => fieldsOf(value).forEach((each) => isObject(each) && found.add(each)));
  }
  return found;
}

function isPrototype(value: object): boolean {
  return ownField(ownField(value, 'constructor'), 'prototype') === value;
}

/** A proxy may throw at any look, as those of nestjs-cls do outside a request. Such a value is no client. */
function unlessRefused(look: () => void): void {
  try {
    look();
  } catch {
    // The other values are still to be looked at.
  }
}
