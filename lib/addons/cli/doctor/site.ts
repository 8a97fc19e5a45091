import { randomUUID } from 'node:crypto';
import { messageOf } from '../../../common/errors.js';
import { MODES, RULES } from '../../../common/mode.js';
import type { Engine } from '../../../engine.js';
import type { Connection } from '../../../store/connection/connection.js';
import { within } from '../../../store/connection/delay.js';
import { SideConnection } from '../../../store/connection/side-connection.js';
import { connectionFault, isReply } from '../../../store/faults.js';
import type { KeyNames } from '../../../store/key-names.js';
import type { RedisStore } from '../../../store/redis-store.js';
import { StoreError } from '../../../store/store-error.js';

// Enough to meet a master that has a single slot.
const MOST_DRAWS = 200_000;
const CALL = `local reply = redis.pcall(unpack(ARGV))
if ARGV[1] == 'RPUSH' then redis.pcall('DEL', ARGV[2]) end
return reply`;

/** One master or shard, and a random key of the doctor's own that leads to it. */
export class Site {
  readonly connection: Connection;
  readonly names: KeyNames;
  /** The key's name in Redis. */
  readonly lock: string;

  constructor(
    readonly engine: Engine,
    readonly key: string,
  ) {
    const { connection, layout } = linkOf(engine);
    this.connection = connection;
    this.names = layout.names;
    this.lock = layout.names.lock(key);
  }

  /** Every key that the scripts declare for this lock. */
  get keys(): string[] {
    const { names, lock } = this;
    const rows = MODES.filter((mode) => RULES[mode].takesTurns !== 'never').map((mode) =>
      names.processQueue(lock, mode),
    );
    return [
      ...new Set([...names.fairKeys(lock), ...names.readWriteKeys(lock), names.tokenCounter(lock), ...rows]),
    ];
  }

  /** Runs a command as the locks do: in a script, which goes where the lock is. Resolves to a refusal too. */
  inScript(command: string[], declared: string[] = []): Promise<unknown> {
    const keys = [this.lock, ...declared];
    return this.send('eval', [CALL, String(keys.length), ...keys, ...command]);
  }

  async send(name: string, args: string[]): Promise<unknown> {
    const { connection } = this;
    const { storeTimeout } = this.engine.settings;
    const reply = connection.send(name, args, connection.slotOf(this.lock));
    return within(storeTimeout, reply, () => StoreError.timedOut(storeTimeout)).catch((error: unknown) =>
      isReply(error) ? new Error(messageOf(error)) : Promise.reject(connectionFault(error)),
    );
  }

  /** Runs a command on a connection of its own, as a proxy may hang up on it. Resolves to any error. */
  directly(name: string, ...args: string[]): Promise<unknown> {
    const { connection } = this;
    const node = connection.nodeAt(connection.addressOf(connection.slotOf(this.lock)));
    const unanswered = new Error('the endpoint gave no answer');
    if (!node) return Promise.resolve(unanswered);
    const side = new SideConnection(node, this.engine.settings.storeTimeout);
    return side
      .ask((client) => client.call(name, args))
      .catch((error: unknown) => (isReply(error) ? new Error(messageOf(error)) : unanswered))
      .finally(() => side.close());
  }
}

export function linkOf({ store }: Engine): RedisStore['link'] {
  return (store as RedisStore).link;
}

export function ownKey(): string {
  return `doctor:${randomUUID()}`;
}

/** One for each master or shard, as their versions, settings and users may differ. */
export function sitesOf(engine: Engine): Site[] {
  const { connection, layout } = linkOf(engine);
  const { servers } = connection.endpoint;
  // The probe has drawn these at random too.
  if (servers.size > 1)
    return [...servers.values()].map((lock) => new Site(engine, lock.slice(layout.names.prefix.length)));

  const missing = new Set<string | undefined>(connection.addresses());
  const sites: Site[] = [];
  for (let draws = 0; missing.size > 0 && draws < MOST_DRAWS; draws++) {
    const key = ownKey();
    if (missing.delete(connection.addressOf(connection.slotOf(layout.names.lock(key)))))
      sites.push(new Site(engine, key));
  }
  return sites;
}
