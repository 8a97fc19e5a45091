import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import type { BackgroundRenewer, Startup } from '../background-renewer.js';
import { elapsed, real } from '../../common/clock.js';
import { messageOf } from '../../common/errors.js';
import { outsideCalls } from '../../common/user-callbacks.js';
import type { Log } from '../../common/logger.js';
import { concealFields } from '../../common/printed.js';
import type { Scheduler } from '../../common/timer.js';
import type { Claim } from '../../store/lock-store.js';
import { after } from '../../store/connection/delay.js';
import type { RedisStore, RedisStoreSettings } from '../../store/redis-store.js';
import { StoreError } from '../../store/store-error.js';
import type { ThreadLease, Renewal } from '../thread-lease.js';
import { SharedLeases } from './shared-leases.js';
import { folder } from './location.js';
import type { FromWorker, Setup, ToWorker } from './messages.js';
import { toPlain } from './plain-client.js';
import { withoutPreloads } from './preloads.js';

const WORKER_FILE = '../../lock-renewal.worker.js';
const LEAST_TIME_BETWEEN_STARTS = 1000;
const LOAD_TIME = 3000;
const CHECK_INTERVAL = 100;
const BUNDLE_HINT = 'A bundle has to leave nestjs-distributed-lock out, as an external package';

/** Runs the worker that renews locks while the event loop is blocked. */
export class RenewalThread implements BackgroundRenewer, Startup {
  readonly listeners = new Set<() => void>();
  fault: StoreError | undefined;
  private readonly leases: SharedLeases = new SharedLeases(this);
  private worker: Worker | undefined;
  private state: 'stopped' | 'starting' | 'connecting' | 'ready' | 'closed' = 'stopped';
  private approvals: unknown;
  private nextStart = -Infinity;

  constructor(
    private readonly store: RedisStore,
    private readonly settings: RedisStoreSettings & Renewal,
    private readonly wheel: Scheduler,
    private readonly log: Log,
  ) {
    store.login.onFetched = (secrets) => this.post({ type: 'secrets', secrets });
    // Ahead of the first call, if the module says that calls will need it.
    if (settings.maxBlockTime > 0) store.link.connection.listen({ onReady: () => this.ensureStarted() });
    concealFields(this);
  }

  get startTime(): number {
    return LOAD_TIME + this.settings.storeTimeout;
  }

  get startup(): Startup | undefined {
    return this.state === 'ready' || this.state === 'closed' ? undefined : this;
  }

  addLease(claim: Claim): ThreadLease {
    return this.leases.add(claim);
  }

  approve(approvals: unknown): void {
    this.approvals = approvals;
    this.post({ type: 'approvals', approvals });
  }

  async close(): Promise<void> {
    const { state, worker } = this;
    if (state === 'closed') return;
    this.state = 'closed';
    this.leases.heartbeat.stop();
    // Node leaks the files that a thread is loading when it is terminated, so this one ends once it has started.
    if (state === 'starting') worker?.once('message', () => void worker.terminate()).unref();
    else await worker?.terminate();
  }

  post(message: ToWorker): void {
    this.worker?.postMessage(message);
  }

  ensureStarted(): void {
    if (this.state !== 'stopped' || real.now() < this.nextStart) return;
    this.nextStart = real.now() + LEAST_TIME_BETWEEN_STARTS;
    try {
      const setup = this.setup();
      outsideCalls(() => withoutPreloads(() => this.start(setup)));
    } catch (error) {
      this.onCannotStart(error);
    }
  }

  private setup(): Setup {
    const { store, leases } = this;
    const { keyPrefix, storeTimeout, fencingRetention, replicas, batchAcrossKeys } = this.settings;
    return {
      client: toPlain(store.template),
      settings: { keyPrefix, storeTimeout, fencingRetention, replicas, batchAcrossKeys },
      secrets: store.login.latest,
      clock: elapsed.share(),
      turnedAt: leases.heartbeat.turnedAt,
      pace: leases.heartbeat.pace,
      pages: leases.pages,
      approvals: this.approvals,
    };
  }

  private start(setup: Setup): void {
    const worker = new Worker(workerFile(), {
      name: 'DistributedLock',
      workerData: setup,
      // Or it would run the application's preloads too.
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: 2 },
    });
    let error: unknown;
    worker.on('message', (message: FromWorker) => this.onMessage(message));
    worker.on('error', (thrown) => (error = thrown));
    worker.on('exit', (code) => this.onExit(error ?? `it ended with code ${code}`));
    // Last, as a listener for messages would undo it.
    worker.unref();
    this.worker = worker;
    this.state = 'starting';
    this.fault = undefined;
  }

  private onMessage(message: FromWorker): void {
    if (this.state === 'closed') return;
    if (message.type === 'vacated') this.leases.onVacated(message.slot);
    else if (message.type === 'needs-secrets') this.fetchSecrets();
    else if (message.type === 'started') this.state = 'connecting';
    else if (message.type === 'connected') this.onConnected();
    else if (message.type === 'fault') {
      const text = `the thread for maxBlockTime is not connected: ${message.message}`;
      this.state = 'connecting';
      this.onFault(new StoreError(text, message.fault, false, undefined, message.outage));
    }
  }

  /** If that fails, the last ones may still be good. */
  private fetchSecrets(): void {
    const { login } = this.store;
    login.fetch().catch(() => this.post({ type: 'secrets', secrets: login.latest }));
  }

  private onConnected(): void {
    this.state = 'ready';
    this.fault = undefined;
    for (const listener of [...this.listeners]) listener();
  }

  private onFault(fault: StoreError): void {
    // Calls that wait are told why. Those that hold a lock already are not.
    if (!this.fault && this.leases.inUse)
      this.log.warn(`A blocked event loop can lose its locks, as ${fault.message}`);
    this.fault = fault;
    for (const listener of [...this.listeners]) listener();
  }

  private onCannotStart(error: unknown): void {
    const missing = /MODULE_NOT_FOUND/.test(String((error as { code?: string }).code));
    const problem = messageOf(error).split('\n')[0] + (missing ? `. ${BUNDLE_HINT}` : '');
    this.onFault(
      new StoreError(`the thread for maxBlockTime cannot start: ${problem}`, 'misuse', false, error),
    );
  }

  private onExit(error: unknown): void {
    const { state } = this;
    this.worker = undefined;
    if (state !== 'closed') this.state = 'stopped';
    this.leases.onWorkerGone();
    if (state === 'closed') return;
    if (state === 'starting') return this.onCannotStart(error);
    this.log.error(`The thread for maxBlockTime has died, and a new one is started: ${messageOf(error)}`);
    this.fault = undefined;
    this.restart();
  }

  private restart(): void {
    if (real.now() < this.nextStart) after(CHECK_INTERVAL, () => this.restart());
    else this.ensureStarted();
  }
}

function workerFile(): string {
  try {
    return join(folder(), WORKER_FILE);
  } catch (cause) {
    throw new Error(`its file cannot be found. ${BUNDLE_HINT}`, { cause });
  }
}
