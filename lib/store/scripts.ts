import { createHash } from 'node:crypto';
import { LUA } from './lua.generated.js';

export interface Script {
  readonly source: string;
  readonly sha: string;
  /** A small number that no other script has. */
  readonly id: number;
}

export function scriptOf(source: string, id: number): Script {
  return { source, id, sha: createHash('sha1').update(source).digest('hex') };
}

export const SCRIPTS = Object.fromEntries(
  Object.entries(LUA).map(([name, source], id) => [name, scriptOf(source, id)]),
) as Record<keyof typeof LUA, Script>;
