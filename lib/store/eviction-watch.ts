import type { Redis } from 'ioredis';
import { real } from '../common/clock.js';
import { messageOf } from '../common/errors.js';
import type { Connection } from './connection/connection.js';
import { after } from './connection/delay.js';
import { isReply, withoutArguments } from './faults.js';
import { KeyNames } from './key-names.js';
import { SCRIPTS } from './scripts.js';

/** What one master does to locks when it is full. */
export interface Eviction {
  /** Undefined if it will not tell. */
  readonly policy: string | undefined;
  /** False under `noeviction`, and without `maxmemory`. */
  readonly possible: boolean;
  /** Why no witness can be kept, where one is needed. */
  readonly obstacle?: string;
}

interface Listener {
  /** The batches that were held back may go. */
  onKnown(): void;
  /** The holds of these keys may have no entry in the witness, or one that ends too early. */
  onUnwitnessed(affects: (key: string) => boolean): void;
  warn(message: string): void;
}

const REFUSAL =
  /NOPERM|ACL failure|user executing the script|WRONGTYPE|CROSSSLOT|may not use TIME|unknown .*command/i;

const LOOK_INTERVAL = 10_000;
// After a failure, and under allkeys-*, where each look keeps the witness among the recently used keys.
const SHORT_INTERVAL = 500;
// Enough to meet every master that has a fair share of the slots.
const DRAWS = 500;

/** Knows whether Redis can evict locks, from each connect on and as its settings change. */
export class EvictionWatch {
  /** On until a master has answered. It stays on if Redis stops evicting, as its entries have to be removed again. */
  witnessing = true;
  private couldEvict = false;
  /** The last answer of each master. */
  private masters: Eviction[] = [];
  /** Keys that were renewed without the witness. */
  private behind = new Set<string>();
  private known = false;
  private warned = false;
  private closed = false;
  private looking = false;
  private deadline: NodeJS.Timeout | undefined;
  private timer: NodeJS.Timeout | undefined;
  private connection: Connection | undefined;

  constructor(
    private readonly prefix: string,
    private readonly timeout: number,
    private readonly listener: Listener,
  ) {}

  /** Whether it is known that no eviction can let a second holder in. */
  get harmless(): boolean {
    const { masters } = this;
    return masters.length > 0 && masters.every((master) => !master.possible || !weaknessOf(master));
  }

  /** Whether a batch has to wait for the first look. That takes half its time at most. */
  holdsBack(connection: Connection): boolean {
    if (this.known) return false;
    this.deadline ??= after(this.timeout / 2, () => this.onKnown());
    void this.look(connection);
    return true;
  }

  async look(connection = this.connection): Promise<void> {
    if (this.looking || this.closed || !connection) return;
    this.connection = connection;
    this.looking = true;
    real.clearTimeout(this.timer);
    const locks = this.sampleLocks(connection);
    this.masters = this.masters.slice(0, locks.length);
    const answers = await Promise.allSettled(
      locks.map(async (lock, at) => this.adopt(at, await evictionAt(connection, this.prefix, lock))),
    );
    this.looking = false;
    if (this.closed) return;
    const failed = answers.filter(({ status }) => status === 'rejected').length;
    const urgent = failed > 0 || this.masters.some(evictsWitness);
    this.timer = after(urgent ? SHORT_INTERVAL : LOOK_INTERVAL, () => void this.look());
    if (failed < answers.length) this.onKnown();
  }

  /** Has the holds of a lock renewed once more in a while, when the witness may be in reach again. */
  catchUp(lock: string): void {
    if (this.behind.size === 0)
      after(SHORT_INTERVAL, () => {
        const { behind } = this;
        this.behind = new Set();
        if (!this.closed) this.listener.onUnwitnessed((key) => behind.has(key));
      });
    this.behind.add(lock.slice(this.prefix.length));
  }

  close(): void {
    this.closed = true;
    real.clearTimeout(this.timer);
    real.clearTimeout(this.deadline);
  }

  private adopt(at: number, master: Eviction): void {
    if (this.closed) return;
    const before = this.witnessing;
    this.masters[at] = master;
    this.couldEvict ||= master.possible;
    this.witnessing = this.couldEvict && this.masters.every(({ obstacle }) => !obstacle);
    if (this.witnessing && !before) this.listener.onUnwitnessed(() => true);
    const weakness = master.policy && weaknessOf(master);
    if (!weakness || this.warned) return;
    this.warned = true;
    this.listener.warn(`Redis's maxmemory-policy ${weakness}`);
  }

  private onKnown(): void {
    if (this.known) return;
    this.known = true;
    real.clearTimeout(this.deadline);
    this.listener.onKnown();
  }

  /** A lock's name for each master or shard. */
  private sampleLocks(connection: Connection): string[] {
    const { servers } = connection.endpoint;
    if (servers.size > 1) return [...servers.values()];
    const locks = new Map<string | undefined, string>();
    const masters = connection.addresses().length;
    for (let draw = 0; draw < DRAWS && locks.size < masters; draw++) {
      const lock = `${this.prefix}probe:${draw}`;
      const address = connection.addressOf(connection.slotOf(lock));
      if (address !== undefined) locks.set(address, lock);
    }
    return [...locks.values()];
  }
}

/** Asks the server that has this lock. One that will not tell may evict. Rejects on a passing fault. */
export async function evictionAt(connection: Connection, prefix: string, lock: string): Promise<Eviction> {
  const address = connection.addressOf(connection.slotOf(lock)) ?? '';
  const run = (...keys: string[]): Promise<unknown> => {
    const question = (node: Redis): Promise<unknown> =>
      node.call('eval', SCRIPTS['eviction-policy'].source, keys.length, ...keys);
    return connection.ask(address, question, 'script');
  };
  let info = String(await run(lock).catch(refusalOf));
  // A service may keep INFO from scripts.
  if (!info.includes('maxmemory_policy:'))
    info = await connection.ask(address, (node) => node.info('memory')).catch(() => '');
  const policy = /^maxmemory_policy:(\S+)/m.exec(info)?.[1];
  if (policy === 'noeviction' || /^maxmemory:0\b/m.test(info)) return { policy, possible: false };

  const obstacle = await run(lock, new KeyNames(prefix, connection.endpoint.placement).witness(lock)).then(
    () => undefined,
    refusalOf,
  );
  return { policy, possible: true, obstacle };
}

/** How an eviction can still let a second holder in. It starts with the policy. */
export function weaknessOf(eviction: Eviction): string | undefined {
  const { policy, obstacle } = eviction;
  const danger = `${policy} can evict held locks when Redis is full`;
  if (obstacle) return `${danger}, and their holders cannot be recorded (${obstacle}); noeviction is safe`;
  return evictsWitness(eviction)
    ? `${danger}, and the record of their holders too; noeviction and the volatile-* policies are safe`
    : undefined;
}

function evictsWitness({ policy, possible }: Eviction): boolean {
  return possible && policy !== undefined && !policy.startsWith('volatile');
}

/** The text of a definite refusal. It throws any other error, which must not switch the witness off. */
function refusalOf(error: unknown): string {
  if (!isReply(error) || !REFUSAL.test(messageOf(error))) throw error;
  return messageOf(withoutArguments(error));
}
