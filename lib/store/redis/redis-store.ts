import type { Log } from '../../common/logger.js';
import type { LockMode } from '../../common/mode.js';
import type { Scheduler } from '../../common/timer.js';
import type {
  Answer,
  Attempt,
  Claim,
  Depth,
  LockInfo,
  LockStore,
  Purpose,
  Watch,
  WatchListener,
} from '../lock-store.js';
import { Batcher } from './batcher.js';
import { keyPrefixOf, templateFor } from './client.js';
import { Connection } from './connection.js';
import { Inspector } from './inspector.js';
import { KeyNames } from './key-names.js';
import { type ModeLayout, modeLayouts } from './modes.js';
import { OutageLog } from './outage-log.js';
import type { Replicas } from './replication.js';
import { SCRIPTS } from './scripts.js';
import { Subscriber } from './subscriber.js';

export interface RedisStoreSettings {
  readonly keyPrefix: string;
  readonly storeTimeout: number;
  readonly fencingRetention: number;
  readonly replicas: Replicas | undefined;
}

const isGrant = (reply: number): boolean => reply >= 0;
const isPositive = (reply: number): boolean => reply > 0;

export class RedisStore implements LockStore {
  onReconnect: (() => void) | undefined;
  private readonly names: KeyNames;
  private readonly layouts: Record<LockMode, ModeLayout>;
  private readonly retention: string;
  // One and the same without `replicas`. With it, `WAIT` blocks a connection, so each kind of work has its own.
  private readonly plain: Batcher;
  private readonly grants: Batcher;
  private readonly renewals: Batcher;
  private readonly subscriber: Subscriber;
  private readonly inspector: Inspector;

  constructor(
    source: unknown,
    { keyPrefix, storeTimeout, fencingRetention, replicas }: RedisStoreSettings,
    scheduler: Scheduler,
    private readonly log: Log,
  ) {
    const template = templateFor(source);
    const connection = new Connection(template, storeTimeout);
    const outages = new OutageLog(log);
    this.plain = new Batcher(connection, scheduler, storeTimeout, outages);
    const replicated = (): Batcher =>
      replicas
        ? new Batcher(new Connection(template, storeTimeout), scheduler, storeTimeout, outages, replicas)
        : this.plain;
    this.grants = replicated();
    this.renewals = replicated();

    this.names = new KeyNames(keyPrefixOf(template) + keyPrefix, connection.clustered);
    this.retention = fencingRetention === Infinity ? '0' : String(fencingRetention);
    this.layouts = modeLayouts(this.names, this.retention);
    this.subscriber = new Subscriber(connection, scheduler, storeTimeout, log);
    this.inspector = new Inspector(this.plain, this.names);

    onEachReady(connection, (first) => first && void this.warnOfEviction());
    // A Cluster connects to a node on first use, and only this connection is sure to have used a holder's node.
    onEachReady(this.grants.connection, (first) => first || this.onReconnect?.());
  }

  open(): void {
    for (const batcher of this.batchers()) batcher.connection.open();
  }

  close(): void {
    for (const batcher of this.batchers()) batcher.close();
    this.subscriber.close();
  }

  acquire(attempt: Attempt, answer: Answer): void {
    const { key, mode } = attempt.claim;
    this.grants.add(this.layouts[mode].acquire(this.names.lock(key), attempt), answer, isGrant);
  }

  handOver(from: Claim, to: Attempt, answer: Answer): void {
    const { keys, args } = this.layouts.exclusive.acquire(this.names.lock(from.key), to);
    args.unshift(from.owner);
    this.grants.add({ script: SCRIPTS['hand-over'], keys, args }, answer, isGrant);
  }

  update(claim: Claim, depth: Depth, lease: number, purpose: Purpose, answer: Answer): void {
    const operation = this.layouts[claim.mode].update(
      this.names.lock(claim.key),
      claim.owner,
      String(lease),
      depth,
    );
    const batcher = lease === 0 ? this.plain : purpose === 'renewal' ? this.renewals : this.grants;
    batcher.add(operation, answer, isPositive);
  }

  fence({ key, owner, mode }: Claim, answer: Answer): void {
    const lock = this.names.lock(key);
    const keys = [lock, this.names.tokenCounter(lock)];
    const args = [mode === 'write' ? `${owner}:write` : owner, this.retention];
    this.grants.add({ script: SCRIPTS.fence, keys, args }, answer, isPositive);
  }

  release({ key, owner, mode }: Claim, keep: number, answer: Answer): void {
    this.plain.add(this.layouts[mode].release(this.names.lock(key), owner, String(keep)), answer);
  }

  watch(claim: Claim, listener: WatchListener): Watch {
    const lock = this.names.lock(claim.key);
    const channel = this.layouts[claim.mode].channel(lock, claim);
    return this.subscriber.watch(channel, this.plain.connection.slotOf(lock), listener);
  }

  inspect(key: string): Promise<LockInfo | null> {
    return this.inspector.inspect(key);
  }

  list(prefix: string): AsyncIterable<LockInfo> {
    return this.inspector.list(prefix);
  }

  evict(seen: LockInfo): Promise<void> {
    return this.inspector.evict(seen);
  }

  private batchers(): Set<Batcher> {
    return new Set([this.plain, this.grants, this.renewals]);
  }

  private async warnOfEviction(): Promise<void> {
    const policy = await this.inspector.evictingPolicy();
    if (!policy) return;
    this.log.warn(
      `Redis has maxmemory-policy ${policy}, so it can evict held locks when it is full; noeviction is safe`,
    );
  }
}

function onEachReady(connection: Connection, listener: (first: boolean) => unknown): void {
  let count = 0;
  connection.listen({ onReady: () => listener(count++ === 0) });
}
