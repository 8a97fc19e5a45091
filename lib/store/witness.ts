import type { Batch, Entry } from './batch.js';
import { Batcher } from './batcher.js';
import type { EvictionWatch } from './eviction-watch.js';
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
  transfer: ['transfer'],
  retake: ['retake'],
  'force-release': ['force'],
  inspect: ['inspect'],
};

// The reply of an update that found only the owner's entry.
const EVICTED = -1;

interface Witnessed {
  readonly script: Script;
  readonly action: string;
}

const WITNESSED = new Map(
  Object.entries(ACTIONS).map(([name, [action, mode = '']], at): [Script, Witnessed] => {
    const plain = SCRIPTS[name as keyof typeof SCRIPTS];
    const source = `local ACTION, MODE = '${action}', '${mode}'\n${SCRIPTS.witness.source}\n${plain.source}`;
    const script = scriptOf(source, Object.keys(SCRIPTS).length + at);
    return [plain, { script, action }];
  }),
);

/** Puts `lua/witness.lua` before each script where Redis can evict. It decides as it sends, as the policy can change. */
export class WitnessBatcher extends Batcher {
  private readonly unwitnessed = new WeakSet<Entry>();

  constructor(
    private readonly eviction: EvictionWatch,
    ...rest: ConstructorParameters<typeof Batcher>
  ) {
    super(...rest);
  }

  override transmit(batch: Batch): void {
    if (this.eviction.holdsBack(this.connection)) return this.park(batch);
    // The first operation names the script of the whole batch.
    const first = batch.entries[0]!;
    const { script, keys, args, list } = first.operation;
    const witnessed = this.eviction.witnessing && WITNESSED.get(script);
    if (witnessed && !this.unwitnessed.has(first)) {
      const witness = this.eviction.witnessOf(this.connection, keys[0]!);
      first.operation = { script: witnessed.script, keys, args, list, witness };
    }
    super.transmit(batch);
  }

  /** While a slot migrates, Redis refuses a lock and its witness together. Renewals go on, and the rest waits. */
  override strip(entries: Entry[], forbidden: boolean): boolean {
    const hadWitness = entries[0]!.operation.witness !== undefined;
    const stripped = super.strip(entries, forbidden);
    if (!hadWitness) return stripped;
    if (forbidden) void this.eviction.look();
    const { action } = WITNESSED.get(entries[0]!.operation.script)!;
    if (action !== 'update' && action !== 'inspect') return stripped;
    for (const entry of entries) {
      this.unwitnessed.add(entry);
      if (action === 'update') this.readAsUnwitnessed(entry);
    }
    return true;
  }

  /** A missing lock may have an entry, so it counts as evicted until an update with the witness has decided. */
  private readAsUnwitnessed(entry: Entry): void {
    const { read, operation } = entry;
    Object.assign(entry, {
      read: (reply: number, repeated: boolean) => {
        this.eviction.catchUp(operation.keys[0]!);
        return read((reply || EVICTED) as never, repeated);
      },
    });
  }
}
