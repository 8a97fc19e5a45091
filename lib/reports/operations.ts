import { describe, LockKeyError } from '../common/errors.js';
import { OptionReader } from '../common/option-reader.js';
import { parseKey } from '../lock/keys.js';
import { type AcquireAnswer, errorOf, type ReleaseAnswer } from '../store/answers.js';
import type { LockInfo, LockStore, Reply } from '../store/lock-store.js';
import type { ProcessName } from '../store/report-board.js';
import { Pause, type StoreError } from '../store/store-error.js';
import type { Holds } from '../watchdog/holds.js';
import { explanationOf } from './explanation.js';
import { clientIdOf, noticeOf, type Report } from './format.js';
import { overviewOf } from './overview.js';
import { parseReports } from './parse.js';
import type { ForceReleaseOptions, LockExplanation, LockOverview } from './views.js';

const MOST_NOTICES = 1000;

/** What is known beside the locks themselves. */
interface Background {
  /** Undefined if they could not be read. */
  readonly reports: Report[] | undefined;
  /** By client id. */
  readonly processes: ReadonlyMap<string, ProcessName>;
}

/** What an operator does to locks, through `LockService`, the command line or a health check. */
export class Operations {
  private reading: Promise<Background> | undefined;

  constructor(
    private readonly store: LockStore,
    private readonly holds: Holds,
    private readonly clientId: string,
  ) {}

  async inspect(key: string): Promise<LockInfo | null> {
    return this.store.directory.inspect(parseKey(key)).catch(rethrowFor(key));
  }

  async *list(prefix: string): AsyncIterable<LockInfo> {
    if (typeof prefix !== 'string')
      throw new LockKeyError(`A prefix must be a string; got ${describe(prefix)}`);
    try {
      yield* this.store.directory.list(prefix);
    } catch (error) {
      throw (error as StoreError).toLockError(undefined);
    }
  }

  async explain(key: string): Promise<LockExplanation | null> {
    const info = await this.inspect(key);
    const { reports, processes } = await this.background();
    return explanationOf(key, info, reports, processes);
  }

  /** Concurrent callers share one read, as when many keys are explained at once. It never rejects. */
  background(): Promise<Background> {
    return (this.reading ??= this.readBackground().finally(() => (this.reading = undefined)));
  }

  async overview(): Promise<LockOverview> {
    return overviewOf(await this.readReports().catch(rethrowFor(undefined)), this.store.directory);
  }

  async forceRelease(key: string, options?: ForceReleaseOptions): Promise<boolean> {
    const { directory, board } = this.store;
    const only = parseOwner(options, parseKey(key));
    const seen = await this.inspect(key);
    const owners = new Set(
      seen?.holders.map(({ owner }) => owner).filter((owner) => !only || owner === only),
    );
    if (!seen || owners.size === 0) return false;
    // Found first, as a waiter of this process may displace them before the store's answer is read.
    const own = this.holds.of(key).filter(({ claim }) => owners.has(claim.owner));
    const freed = only ? directory.evictHolder(seen, only) : directory.evict(seen);
    if (!(await freed.catch(rethrowFor(key)))) return false;
    for (const hold of own) {
      hold.forced = true;
      if (hold.leased) hold.lose('removed');
    }
    // A holder that gets no notice finds the loss at its next renewal.
    const elsewhere = [...owners]
      .filter((owner) => clientIdOf(owner) !== this.clientId)
      .slice(0, MOST_NOTICES);
    await Promise.allSettled(elsewhere.map((owner) => board.notify(clientIdOf(owner), noticeOf(owner, key))));
    return true;
  }

  /** Takes and frees a lock of its own, without events. Unlike a ping, this fails on a server that refuses writes. */
  async probe(owner: string, lease: number): Promise<void> {
    const claim = { key: `health:${owner}`, owner, mode: 'exclusive', permits: 0 } as const;
    const attempt = { claim, lease, fencing: false, waits: false, follows: false };
    const ask = (
      send: (reply: Reply<AcquireAnswer | ReleaseAnswer>) => void,
    ): Promise<StoreError | undefined> => new Promise(send).then(errorOf);
    const error =
      (await ask((reply) => this.store.acquire(attempt, reply))) ??
      (await ask((reply) => this.store.release(claim, 0, reply)));
    // A pause after a failover is healthy: the check-ins show that Redis takes writes.
    if (error && !(error.cause instanceof Pause)) throw error.toLockError(undefined);
  }

  private async readBackground(): Promise<Background> {
    const [reports, known] = await Promise.all([
      // The holders are worth showing even if the reports cannot be read.
      this.readReports().catch(() => undefined),
      this.store.board.processes(),
    ]);
    const processes = new Map(known);
    for (const { clientId, waits } of reports ?? [])
      processes.set(clientId, { instance: waits.instance, pid: waits.pid });
    return { reports, processes };
  }

  private readReports(): Promise<Report[]> {
    return this.store.board.read('all').then(parseReports);
  }
}

function parseOwner(options: unknown, key: string): string | undefined {
  // A number is the index that `keys.map(forceRelease)` passes.
  if (options === undefined || options === null || typeof options === 'number') return undefined;
  const reader = new OptionReader(options, ['owner'], { key });
  // `{ owner: holder?.owner }` is meant for one holder, and must not free whoever has come since.
  if (Object.hasOwn(options, 'owner') && !reader.has('owner'))
    reader.fail('owner has no value; leave it out to free every holder');
  return reader.read('owner', 'an owner as inspect shows it', (value) =>
    typeof value === 'string' ? value.trim() || undefined : undefined,
  );
}

function rethrowFor(key: string | undefined): (error: StoreError) => Promise<never> {
  return (error) => Promise.reject(error.toLockError(key));
}
