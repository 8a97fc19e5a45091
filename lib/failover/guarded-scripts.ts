import { type Script, scriptOf, SCRIPTS } from '../store/scripts.js';

const guarded: Script[] = [];

/** The script with `lua/guard.lua` before it. */
export function seal({ source, id }: Script): Script {
  return (guarded[id] ??= scriptOf(`${SCRIPTS.guard.source}\n${source}`, id));
}
