import { messageOf } from '../common/errors.js';
import { type LockMode, MODES } from '../common/mode.js';
import type { ListOptions, LockDirectory, LockInfo } from './lock-store.js';
import { StoreError } from './store-error.js';
import type { Batcher } from './batcher.js';
import { connectionFault, isReply, replyFault, withoutArguments } from './faults.js';
import type { Layout, Operation } from './modes.js';
import type { Reader } from './replies.js';
import { SCRIPTS } from './scripts.js';

// Stricter than the test in the scripts: waiting for a look-alike does no harm, deleting one does.
const HOLDER = /^([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}:\S+?)(?::write)?$/;

// SCAN repeats keys when its table shrinks, and then those that it has just given. So a list need not remember all.
const KEYS_REMEMBERED = 5000;

const literal = (text: string): string => text.replace(/[\\*?[\]]/g, '\\$&');

/** Reads and frees locks, whoever holds them. */
export class Inspector implements LockDirectory {
  constructor(private readonly batcher: Batcher) {}

  async inspect(key: string): Promise<LockInfo | null> {
    const reply = await this.run<0 | [LockMode, number, ...string[]]>(({ names }) => {
      const lock = names.lock(key);
      return { script: SCRIPTS.inspect, keys: [lock], args: [names.readScope(lock)] };
    });
    if (reply === 0) return null;
    const [mode, ttl, ...entries] = reply;
    const holders = new Map<string, LockInfo['holders'][number]>();
    for (let i = 0; i < entries.length; i += 2) {
      const owner = HOLDER.exec(entries[i]!)?.[1];
      if (!owner || !MODES.includes(mode)) throw StoreError.otherData();
      const count = (holders.get(owner)?.count ?? 0) + parseInt(entries[i + 1]!);
      holders.set(
        owner,
        entries[i + 1] === 'evicted' ? { owner, count: 1, evicted: true } : { owner, count },
      );
    }
    return holders.size === 0 ? null : { key, mode, ttl, holders: [...holders.values()] };
  }

  async *list(prefix: string, { containing = '', signal }: ListOptions = {}): AsyncIterable<LockInfo> {
    const { connection } = this.batcher;
    // Waits for the connection, and so for a Cluster's map of slots.
    await this.inspectIfLock(prefix || '?');
    const { names } = this.batcher.layout;
    const pattern = `${literal(names.lock(prefix))}*${containing && `${literal(containing)}*`}`;
    let [recent, earlier] = [new Set<string>(), new Set<string>()];
    for (const address of connection.addresses()) {
      let cursor = '0';
      do {
        if (signal?.aborted) return;
        let locks: string[];
        [cursor, locks] = await this.scan(address, cursor, pattern);
        const keys = locks.map((lock) => lock.slice(names.prefix.length));
        for (const info of await Promise.all(keys.map((key) => this.inspectIfLock(key)))) {
          if (!info || recent.has(info.key) || earlier.has(info.key)) continue;
          if (recent.size === KEYS_REMEMBERED) [recent, earlier] = [new Set(), recent];
          recent.add(info.key);
          yield info;
        }
      } while (cursor !== '0');
    }
  }

  evict({ key, holders }: LockInfo): Promise<boolean> {
    const owners = holders.map(({ owner }) => owner);
    return this.run((layout) => deletion(layout, key, owners), freedUnless(0));
  }

  evictHolder({ key, mode }: LockInfo, owner: string): Promise<boolean> {
    // A writer may have become one reader of several since it was seen, and its own release allows for that.
    const alone = mode === 'exclusive' || mode === 'fair';
    return this.run(
      (layout) =>
        alone
          ? deletion(layout, key, [owner])
          : layout.modes[mode].release(layout.names.lock(key), owner, '0'),
      freedUnless(alone ? 0 : -1),
    );
  }

  private inspectIfLock(key: string): Promise<LockInfo | null> {
    return this.inspect(key).catch((error: StoreError) =>
      error.fault === 'misuse' ? null : Promise.reject(error),
    );
  }

  private run<T>(
    build: (layout: Layout) => Operation,
    read: (reply: never, repeated: boolean) => T = (reply) => reply,
  ): Promise<T> {
    return new Promise((resolve, reject) =>
      this.batcher.add(
        build,
        (reply, repeated) => ({ type: 'read', value: read(reply, repeated) }) as const,
        (answer) => (answer.type === 'failed' ? reject(answer.error) : resolve(answer.value)),
      ),
    );
  }

  private async scan(address: string, cursor: string, pattern: string): Promise<[string, string[]]> {
    try {
      return await this.batcher.connection.ask(address, (node) =>
        node.scan(cursor, 'MATCH', pattern, 'COUNT', 500, 'TYPE', 'hash'),
      );
    } catch (error) {
      const { message, fault, cause } = isReply(error)
        ? replyFault(messageOf(error), false, withoutArguments(error))
        : connectionFault(error);
      throw new StoreError(
        `list needs SCAN, which most proxies lack, and that failed: ${message}`,
        fault,
        false,
        cause,
      );
    }
  }
}

/** `nothing` is the reply of a script that found no hold. If an earlier reply was lost, that run may have freed it. */
function freedUnless(nothing: number): Reader<boolean> {
  return (reply: number, repeated) => repeated || reply !== nothing;
}

function deletion({ names }: Layout, key: string, owners: string[]): Operation {
  const lock = names.lock(key);
  const fields = owners.map((owner) => `${owner} ${owner}:write`).join(' ');
  const args = [fields, names.channel(lock), names.readWriteChannel(lock)];
  return { script: SCRIPTS['force-release'], keys: names.fairKeys(lock), args };
}
