import { type Script, scriptOf, SCRIPTS } from './scripts.js';

/** For each script that reads or writes holds: its action in `lua/witness.lua`, and the mode that it grants. */
const ACTIONS: Partial<Record<keyof typeof SCRIPTS, [action: string, mode?: string]>> = {
  acquire: ['acquire', 'exclusive'],
  'acquire-in-turn': ['acquire', 'exclusive'],
  'fair-acquire': ['acquire', 'fair'],
  'read-acquire': ['acquire', 'read'],
  'write-acquire': ['acquire', 'write'],
  'semaphore-acquire': ['acquire', 'semaphore'],
  update: ['update'],
  'read-write-update': ['update'],
  'semaphore-update': ['update'],
  release: ['release'],
  'fair-release': ['release'],
  'read-write-release': ['release'],
  'semaphore-release': ['release'],
  'hand-over': ['hand_over'],
  'semaphore-hand-over': ['hand_over'],
  'pass-on': ['pass_on'],
  'semaphore-pass-on': ['pass_on'],
  transfer: ['transfer'],
  retake: ['retake'],
  'force-release': ['force'],
  inspect: ['inspect'],
};

const WITNESSED = new Map(
  Object.entries(ACTIONS).map(([name, [action, mode = '']], at) => {
    const plain = SCRIPTS[name as keyof typeof SCRIPTS];
    const source = `local ACTION, MODE = '${action}', '${mode}'\n${SCRIPTS.witness.source}\n${plain.source}`;
    return [plain, { action, script: scriptOf(source, Object.keys(SCRIPTS).length + at) }];
  }),
);

/** The script with `lua/witness.lua` before it. Undefined for one that touches no hold. */
export function withWitness(script: Script): Script | undefined {
  return WITNESSED.get(script)?.script;
}

export function witnessActionOf(script: Script): string | undefined {
  return WITNESSED.get(script)?.action;
}
