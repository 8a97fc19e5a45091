import type { CanActivate, ModuleMetadata, Type } from '@nestjs/common';
import { describe } from '../../common/errors.js';
import { OptionReader } from '../../common/option-reader.js';

export interface LockDashboardOptions {
  /** Below the application's global prefix. Default `'locks'`. */
  path?: string;
  /** Classes or instances, which every request of the page must pass. `[]` opens the page to all who can reach it. */
  guards: readonly (CanActivate | Type<CanActivate>)[];
  /** Modules that export what the guards inject, unless they are global. */
  imports?: ModuleMetadata['imports'];
  /** Whether the page can force a release. Default `false`. */
  allowRelease?: boolean;
}

export type DashboardSettings = Required<LockDashboardOptions>;

export function parseDashboardOptions(options: LockDashboardOptions | undefined): DashboardSettings {
  const reader = new OptionReader(options ?? {}, ['path', 'guards', 'imports', 'allowRelease']);
  const list = <T>(name: string): T[] | undefined =>
    reader.read(name, 'an array', (value) => (Array.isArray(value) ? (value as T[]) : undefined));

  const guards =
    list<DashboardSettings['guards'][number]>('guards') ??
    reader.fail(
      'LockDashboardModule needs guards, as the page shows every key: give guards: [YourGuard], or guards: [] to open it to all',
    );
  for (const [index, guard] of guards.entries()) {
    // Nest skips a function that is no guard, such as a middleware, and would leave the page open.
    const instance = (typeof guard === 'function' ? guard.prototype : guard) as CanActivate | undefined;
    if (typeof instance?.canActivate !== 'function') {
      reader.fail(
        `guards[${index}] must be a class or an object with a canActivate method; got ${describe(guard)}`,
      );
    }
  }
  return {
    path: (reader.text('path') ?? 'locks').trim().replace(/^\/+|\/+$/g, ''),
    guards,
    imports: list('imports') ?? [],
    allowRelease: reader.flag('allowRelease') ?? false,
  };
}
