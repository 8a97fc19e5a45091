import type { Log } from '../common/logger.js';
import { RULES } from '../common/mode.js';
import type { Scheduler } from '../common/timer.js';
import type {
  AcquireAnswer,
  FenceAnswer,
  HandOverAnswer,
  ListAnswer,
  ParkAnswer,
  PlacesAnswer,
  RedeemAnswer,
  ReleaseAnswer,
  UpdateAnswer,
} from './answers.js';
import type {
  Attempt,
  Claim,
  Depth,
  Holder,
  LockStore,
  Purpose,
  Reply,
  Watch,
  WatchListener,
} from './lock-store.js';
import { Batcher } from './batcher.js';
import { Connection } from './connection/connection.js';
import { type CredentialsProvider, Login } from './connection/login.js';
import { type Client, keyPrefixOf, templateFor } from './connection/source.js';
import { EvictionWatch } from './eviction-watch.js';
import { FailoverWatch } from './failover-watch.js';
import { type Guard, OPEN, RECOVERED, SETTLED } from './guard.js';
import { Inspector } from './inspector.js';
import { type Layout, layoutsFor, type Operation, sizeOf } from './modes.js';
import { Outages } from './outages.js';
import { RedisBoard } from './redis-board.js';
import { type Replicas, waitCheck } from './replication.js';
import {
  listReader,
  readAcquire,
  readFence,
  readHandOver,
  readPark,
  readPermit,
  readPlaces,
  readRedeem,
  readRelease,
  readUpdate,
} from './replies.js';
import { SCRIPTS } from './scripts.js';
import { Subscriber } from './subscriber.js';

export interface RedisStoreSettings {
  readonly keyPrefix: string;
  readonly storeTimeout: number;
  readonly fencingRetention: number;
  readonly replicas: Replicas | undefined;
  readonly batchAcrossKeys: boolean;
  readonly credentials: CredentialsProvider | undefined;
}

export class RedisStore implements LockStore {
  readonly directory: Inspector;
  readonly board: RedisBoard;
  readonly reach: Outages;
  holder: Holder | undefined;
  readonly template: Client;
  readonly login: Login;
  private readonly prefix: string;
  private readonly retention: string;
  // All three are one batcher without `replicas`. With it, `WAIT` blocks a connection, so each kind of work has its own.
  private readonly plain: Batcher;
  private readonly grants: Batcher;
  private readonly renewals: Batcher;
  private readonly subscriber: Subscriber;
  private readonly failovers: FailoverWatch;
  private readonly eviction: EvictionWatch;

  constructor(
    source: unknown,
    {
      keyPrefix,
      storeTimeout: timeout,
      fencingRetention,
      replicas,
      batchAcrossKeys,
      credentials,
    }: RedisStoreSettings,
    scheduler: Scheduler,
    log: Log,
  ) {
    const template = (this.template = templateFor(source, log));
    const prefix = (this.prefix = keyPrefixOf(template) + keyPrefix);
    this.retention = fencingRetention === Infinity ? '0' : String(fencingRetention);
    const layouts = layoutsFor(prefix, this.retention);
    const settings = {
      template,
      prefix,
      timeout,
      batchAcrossKeys,
      login: (this.login = new Login(template, credentials, timeout)),
    };
    this.eviction = new EvictionWatch(prefix, timeout, {
      onKnown: () => this.wake(),
      onUnwitnessed: (affects) => this.holder?.doubt(affects),
      warn: (message) => log.warn(message),
    });
    const connect = (replicas?: Replicas): Connection =>
      new Connection({ ...settings, check: replicas && waitCheck() });
    const forGrants = connect(replicas);
    this.reach = new Outages(forGrants, prefix, (key) => this.directory.inspect(key), log);
    const batcher = (connection: Connection, replicas?: Replicas): Batcher =>
      new Batcher(connection, layouts, scheduler, timeout, this.reach, this.eviction, replicas);
    this.grants = batcher(forGrants, replicas);
    this.plain = replicas ? batcher(connect()) : this.grants;
    this.renewals = replicas ? batcher(connect(replicas), replicas) : this.grants;

    const { connection } = this.plain;
    this.subscriber = new Subscriber(connection, scheduler, timeout, log);
    this.directory = new Inspector(this.plain);
    this.board = new RedisBoard(connection, this.directory, prefix);
    const others = replicas ? [this.grants.connection, this.renewals.connection] : [];
    this.failovers = new FailoverWatch([connection, ...others], prefix, this, (...release) =>
      this.sendRelease(...release),
    );
    for (const { connection } of this.batchers())
      connection.listen({ onReady: () => void this.eviction.look(connection) });
  }

  /** For the failover protection and the doctor, which send scripts of their own. */
  get link(): Batcher {
    return this.plain;
  }

  get renewalConnection(): Connection {
    return this.renewals.connection;
  }

  /** Before the store is opened. */
  guardBy(guard: Guard): void {
    for (const batcher of this.batchers()) batcher.guard = guard;
    this.failovers.lookAlways(guard.lookInterval);
  }

  wake(): void {
    for (const batcher of this.batchers()) batcher.wake();
  }

  open(): void {
    for (const batcher of this.batchers()) batcher.connection.open();
  }

  close(): void {
    this.failovers.close();
    this.eviction.close();
    for (const batcher of this.batchers()) batcher.close();
    this.subscriber.close();
  }

  acquire(attempt: Attempt, reply: Reply<AcquireAnswer>): void {
    const { key, mode } = attempt.claim;
    this.grants.add(
      ({ modes }, bare) => modes[mode].acquire(this.prefix + key, attempt, bare ? undefined : attempt.turn),
      RULES[mode].counted ? readPermit : readAcquire,
      reply,
      sizeOf(attempt.claim),
      OPEN,
    );
  }

  together(key: string, other: string): boolean {
    const { connection } = this.grants;
    return (
      connection.endpoint.mixesKeys &&
      connection.slotOf(this.prefix + key) === connection.slotOf(this.prefix + other)
    );
  }

  acquireAll(attempts: Attempt[], reply: Reply<ListAnswer>): void {
    const { key, mode } = attempts[0]!.claim;
    const build = ({ modes }: Layout, bare: boolean): Operation => {
      // The connection may lead somewhere else than when the list was made.
      const apart = attempts.findIndex(({ claim }, at) => at > 0 && (bare || !this.together(key, claim.key)));
      const list = (apart < 0 ? attempts : attempts.slice(0, apart)).map((attempt) =>
        modes[mode].acquire(this.prefix + attempt.claim.key, attempt, bare ? undefined : attempt.turn),
      );
      return { ...list[0]!, list };
    };
    this.grants.add(
      build,
      listReader(attempts.length, RULES[mode].counted ? readPermit : readAcquire),
      reply,
      1,
      OPEN,
    );
  }

  keepPlaces(key: string, owners: string[], reply: Reply<PlacesAnswer>): void {
    const [script, args] = [SCRIPTS['fair-keep-places'], [owners.join(' ')]];
    this.plain.add(
      ({ names }) => ({ script, keys: names.fairKeys(this.prefix + key), args }),
      readPlaces,
      reply,
    );
  }

  leaveProcessQueue({ key, mode }: Claim, process: string): void {
    const [script, lock] = [SCRIPTS['leave-process-queue'], this.prefix + key];
    const build = ({ names }: Layout, bare: boolean): Operation => ({
      script,
      keys: bare ? [lock] : [lock, names.processQueue(lock, mode)],
      args: [process],
    });
    this.plain.add(build, readRelease, () => {});
  }

  handOver(from: Claim, to: Attempt, reply: Reply<HandOverAnswer>): void {
    const build = ({ modes }: Layout): Operation =>
      modes[from.mode].handOver!(this.prefix + from.key, from.owner, to);
    this.grants.add(
      build,
      readHandOver,
      this.failovers.remembering(this.grants.connection, from, 0, reply),
      sizeOf(from),
      OPEN,
    );
  }

  allowsPassOn(key: string): boolean {
    const { connection, guard } = this.plain;
    // With `replicas`, a grant counts only once they have it.
    if (this.grants !== this.plain || this.reach.troubled || !this.eviction.harmless) return false;
    const slot = connection.slotOf(this.prefix + key);
    return connection.readyFor(slot) && guard?.admit(slot, OPEN, false).type === 'pass';
  }

  /** Without a depth, it leaves the stored one alone. */
  update(
    claim: Claim,
    depth: Depth | undefined,
    lease: number,
    purpose: Purpose,
    reply: Reply<UpdateAnswer>,
  ): void {
    const { key, mode, passedFrom } = claim;
    const batcher = lease === 0 ? this.plain : purpose === 'renewal' ? this.renewals : this.grants;
    batcher.add(
      ({ modes }) => modes[mode].update(this.prefix + key, claim, String(lease), depth),
      readUpdate,
      // The previous owner's hold ends here, and a stale replica may still have it.
      passedFrom
        ? this.failovers.remembering(batcher.connection, { ...claim, owner: passedFrom }, 0, reply)
        : reply,
      sizeOf(claim),
      lease === 0 ? RECOVERED : SETTLED,
    );
  }

  fence({ key, owner, mode }: Claim, reply: Reply<FenceAnswer>): void {
    const lock = this.prefix + key;
    const build = ({ names, modes }: Layout): Operation => ({
      script: SCRIPTS.fence,
      keys: [lock, names.tokenCounter(lock)],
      args: [modes[mode].field(owner), this.retention],
    });
    this.grants.add(build, readFence, reply, 1, SETTLED);
  }

  release(claim: Claim, keep: number, reply: Reply<ReleaseAnswer>): void {
    this.sendRelease(claim, keep, this.failovers.remembering(this.plain.connection, claim, keep, reply));
  }

  park(from: Claim, to: string, lease: number, reply: Reply<ParkAnswer>): void {
    this.grants.add(this.transfer(from, to, lease, 'parks'), readPark, reply, sizeOf(from), RECOVERED);
  }

  redeem(from: string, { claim, lease, fencing }: Attempt, reply: Reply<RedeemAnswer>): void {
    const build = this.transfer({ ...claim, owner: from }, claim.owner, lease, fencing ? 'fences' : 'takes');
    this.grants.add(build, readRedeem, reply, sizeOf(claim), OPEN);
  }

  watch(claim: Claim, listener: WatchListener): Watch {
    const lock = this.prefix + claim.key;
    return this.subscriber.watch(this.plain.layout.modes[claim.mode].channel(lock, claim), lock, listener);
  }

  private transfer(
    { key, owner, mode }: Claim,
    to: string,
    lease: number,
    next: 'parks' | 'takes' | 'fences',
  ): (layout: Layout) => Operation {
    const lock = this.prefix + key;
    return ({ names }) => ({
      script: SCRIPTS.transfer,
      keys: next === 'fences' ? [lock, names.tokenCounter(lock)] : [lock],
      args: [
        owner,
        to,
        String(lease),
        names.readScope(lock),
        mode,
        next === 'parks' ? '1' : '0',
        this.retention,
      ],
    });
  }

  private batchers(): Set<Batcher> {
    return new Set([this.plain, this.grants, this.renewals]);
  }

  private sendRelease(claim: Claim, keep: number, reply: Reply<ReleaseAnswer>): void {
    const { key, owner, mode } = claim;
    this.plain.add(
      ({ modes }) => modes[mode].release(this.prefix + key, owner, String(keep)),
      readRelease,
      reply,
      sizeOf(claim),
      RECOVERED,
    );
  }
}
