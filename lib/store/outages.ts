import { real } from '../common/clock.js';
import type { Log } from '../common/logger.js';
import type { Connection } from './connection/connection.js';
import type { Reach } from './lock-store.js';
import { StoreError } from './store-error.js';

/** How far an exchange with Redis got. Each step shows that those before it work too. */
export const CONNECTED = 0;
export const ANSWERED = 1;
export const REPLICATED = 2;
type Step = typeof CONNECTED | typeof ANSWERED | typeof REPLICATED;

// On a working connection, a timeout that no call has asked about is forgotten after this long.
const TIMEOUT_MEMORY = 1000;

/** Tells callers and the log of outages. It goes by the `Health` of the connection that carries the grants. */
export class Outages implements Reach {
  /** Set by the failover protection, whose long pauses count as outages. Without a slot it answers for any master. */
  pauses: { outageAt(slot?: number): StoreError | undefined } | undefined = undefined;
  /** The failure that was logged last, until its end is logged too. */
  private logged: { readonly step: Step; readonly slot: number | undefined } | undefined;
  private readonly probing = new Set<string | undefined>();

  /** `ping` sends any operation to the key's master. */
  constructor(
    private readonly connection: Connection,
    private readonly prefix: string,
    private readonly ping: (key: string) => Promise<unknown>,
    private readonly log: Log,
  ) {}

  get troubled(): boolean {
    const { ready, health } = this.connection;
    return !ready || health.anyDown || this.pauses?.outageAt() !== undefined;
  }

  outageAt(key: string): StoreError | undefined {
    const { connection } = this;
    const slot = connection.slotOf(this.prefix + key);
    const ready = connection.readyFor(slot);
    const fault = ready ? undefined : connection.ownFaultAt(slot);
    if (fault) return fault.outage ? fault : undefined;
    const pause = this.pauses?.outageAt(slot);
    if (pause) return pause;
    const master = connection.addressOf(slot);
    const timeout = connection.health.timeoutOf(master);
    if (!timeout || !ready || this.probing.has(master)) return timeout?.fault;
    if (real.now() - timeout.at > TIMEOUT_MEMORY)
      return void connection.health.setTimedOut(master, undefined);
    void this.probe(master, key);
    return timeout.fault;
  }

  /** Logs the start of an outage once, however many operations fail. */
  failed(step: Step, fault: StoreError, slot?: number): void {
    const { connection } = this;
    if (step === ANSWERED)
      connection.health.setTimedOut(connection.addressOf(slot!), fault.outage ? fault : undefined);
    if (this.logged) return;
    this.logged = { step, slot };
    this.log.error(`Locks are unavailable: ${fault.message}`);
  }

  succeeded(step: Step, through: Connection, slot = 0): void {
    const { connection, logged } = this;
    if (connection.health.anyDown) {
      connection.health.setTimedOut(connection.addressOf(slot), undefined);
      // A replaced master is announced as a connect. Not for each answer, as this reads all 16,384 slots.
      if (step === CONNECTED) connection.health.keepTimeoutsOf(connection.addresses());
    }
    if (!logged || step < logged.step) return;
    // In a Cluster, an answer from another node says nothing about the one that failed.
    if (through.addressOf(slot) !== through.addressOf(logged.slot ?? slot)) return;
    this.logged = undefined;
    this.log.log('Locks are available again');
  }

  /** Calls that fail at once send nothing, so something else has to find out that Redis is back. */
  private async probe(master: string | undefined, key: string): Promise<void> {
    const { health } = this.connection;
    const isOut = (): Promise<boolean> =>
      this.ping(key).then(
        () => false,
        (error: unknown) => error instanceof StoreError && error.outage,
      );
    this.probing.add(master);
    while (health.timeoutOf(master)) if (!(await isOut())) health.setTimedOut(master, undefined);
    this.probing.delete(master);
  }
}
