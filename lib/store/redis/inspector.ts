import type { Redis } from 'ioredis';
import { now } from '../../common/clock.js';
import { messageOf } from '../../common/errors.js';
import { type LockMode, MODES } from '../../common/mode.js';
import { timerFor } from '../../common/timer.js';
import { type LockInfo, StoreError } from '../lock-store.js';
import type { Batcher } from './batcher.js';
import { connectionFault, isReply, replyFault, withoutCommand } from './faults.js';
import type { KeyNames } from './key-names.js';
import type { Operation } from './modes.js';
import { SCRIPTS } from './scripts.js';

// Stricter than the test in the scripts: waiting for a look-alike does no harm, deleting one does.
const HOLDER = /^([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}:\S+?)(?::write)?$/;

/** Reads and evicts locks, whoever holds them. */
export class Inspector {
  constructor(
    private readonly batcher: Batcher,
    private readonly names: KeyNames,
  ) {}

  async inspect(key: string): Promise<LockInfo | null> {
    const lock = this.names.lock(key);
    const reply = await this.run<0 | [LockMode, number, ...string[]]>({
      script: SCRIPTS.inspect,
      keys: [lock],
      args: [this.names.readScope(lock)],
    });
    if (reply === 0) return null;
    const [mode, ttl, ...entries] = reply;
    const counts = new Map<string, number>();
    for (let i = 0; i < entries.length; i += 2) {
      const owner = HOLDER.exec(entries[i]!)?.[1];
      if (!owner || !MODES.includes(mode)) throw StoreError.otherData();
      counts.set(owner, (counts.get(owner) ?? 0) + parseInt(entries[i + 1]!));
    }
    if (counts.size === 0) return null;
    return { key, mode, ttl, holders: [...counts].map(([owner, count]) => ({ owner, count })) };
  }

  async *list(prefix: string): AsyncIterable<LockInfo> {
    const { connection } = this.batcher;
    // Waits for the connection, and so for a Cluster's map of slots.
    await this.inspectIfLock(prefix || '?');
    const pattern = `${this.names.lock(prefix).replace(/[\\*?[\]]/g, '\\$&')}*`;
    const seen = new Set<string>();
    for (const address of connection.addresses()) {
      let cursor = '0';
      do {
        let locks: string[];
        [cursor, locks] = await this.ask(address, (node) =>
          node.scan(cursor, 'MATCH', pattern, 'COUNT', 500, 'TYPE', 'hash'),
        );
        const keys = locks.map((lock) => lock.slice(this.names.prefix.length));
        for (const info of await Promise.all(keys.map((key) => this.inspectIfLock(key)))) {
          // SCAN may return a key more than once.
          if (!info || seen.has(info.key)) continue;
          seen.add(info.key);
          yield info;
        }
      } while (cursor !== '0');
    }
  }

  async evict({ key, holders }: LockInfo): Promise<void> {
    const { names } = this;
    const lock = names.lock(key);
    const fields = holders.map(({ owner }) => `${owner} ${owner}:write`).join(' ');
    await this.run({
      script: SCRIPTS['force-release'],
      keys: names.fairKeys(lock),
      args: [fields, names.channel(lock), names.readWriteChannel(lock)],
    });
  }

  /** The first eviction policy among the masters that lets locks go, as far as they will tell. */
  async evictingPolicy(): Promise<string | undefined> {
    const reports = await Promise.all(
      this.batcher.connection
        .addresses()
        .map((address) => this.ask(address, (node) => node.info('memory')).catch(() => '')),
    );
    return /^maxmemory_policy:((?:allkeys|volatile)\S+)/m.exec(reports.join('\n'))?.[1];
  }

  private inspectIfLock(key: string): Promise<LockInfo | null> {
    return this.inspect(key).catch((error: StoreError) =>
      error.fault === 'misuse' ? null : Promise.reject(error),
    );
  }

  private run<T>(operation: Operation): Promise<T> {
    return new Promise((resolve, reject) =>
      this.batcher.add<T>(operation, (error, reply) => (error ? reject(error) : resolve(reply))),
    );
  }

  private ask<T>(address: string, question: (node: Redis) => Promise<T>): Promise<T> {
    const { connection, scheduler, timeout } = this.batcher;
    const node = connection.nodeAt(address);
    if (!node) {
      connection.refreshSlots();
      return Promise.reject(new StoreError(`cannot reach the Redis node ${address}`, 'transient', false));
    }
    return new Promise((resolve, reject) => {
      const timer = timerFor(() => reject(StoreError.timedOut(timeout)));
      scheduler.schedule(timer, now() + timeout);
      const fail = (error: unknown): void =>
        reject(
          isReply(error)
            ? replyFault(messageOf(error), true, false, withoutCommand(error))
            : connectionFault(error),
        );
      question(node)
        .then(resolve, fail)
        .finally(() => scheduler.cancel(timer));
    });
  }
}
