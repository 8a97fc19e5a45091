import { real } from '../common/clock.js';
import type { LockDirectory, Reach } from './lock-store.js';
import { StoreError } from './store-error.js';
import type { Connection } from './connection/connection.js';

// A timeout that nobody has followed up says nothing about a working connection after this long.
const NEWS_TIME = 1000;

interface Silence {
  readonly fault: StoreError;
  readonly at: number;
}

interface Reached {
  readonly connection: Connection;
  readonly prefix: string;
  readonly directory: LockDirectory;
}

export interface Pauses {
  /** The outage on the slot's master, or without a slot on any. */
  outageAt(slot?: number): StoreError | undefined;
}

/** Which servers are known to be out of reach: by their connection, or by an operation that has timed out. */
export class Reachability implements Reach {
  /** Set by the failover protection, whose long pauses count as outages. */
  pauses: Pauses | undefined = undefined;
  private readonly silences = new Map<string | undefined, Silence>();
  private readonly probed = new Set<string | undefined>();

  /** A function, as the connections that report here are made later. */
  constructor(private readonly reached: () => Reached) {}

  get troubled(): boolean {
    return (
      this.silences.size > 0 || this.reached().connection.troubled || this.pauses?.outageAt() !== undefined
    );
  }

  outageAt(key: string): StoreError | undefined {
    const { connection, prefix } = this.reached();
    const slot = connection.slotOf(prefix + key);
    const ready = connection.readyFor(slot);
    const fault = ready ? undefined : connection.ownFaultAt(slot);
    if (fault) return fault.outage ? fault : undefined;
    const pause = this.pauses?.outageAt(slot);
    if (pause) return pause;
    const address = connection.addressOf(slot);
    const silence = this.silences.get(address);
    if (!silence || !ready || this.probed.has(address)) return silence?.fault;
    if (real.now() - silence.at > NEWS_TIME) return void this.silences.delete(address);
    void this.probe(address, key);
    return silence.fault;
  }

  onTimedOut(slot: number, fault: StoreError): void {
    const address = this.reached().connection.addressOf(slot);
    if (fault.outage) this.silences.set(address, { fault, at: real.now() });
    else this.silences.delete(address);
  }

  onAnswered(slot: number): void {
    if (this.silences.size === 0) return;
    const { connection } = this.reached();
    const masters = connection.addresses();
    const answered = connection.addressOf(slot);
    for (const address of this.silences.keys())
      if (address === answered || !masters.includes(address!)) this.silences.delete(address);
  }

  /** Calls that fail at once send nothing, so something else has to find out that Redis is back. */
  private async probe(address: string | undefined, key: string): Promise<void> {
    const isOut = (): Promise<boolean> =>
      this.reached()
        .directory.inspect(key)
        .then(
          () => false,
          (error: unknown) => error instanceof StoreError && error.outage,
        );
    this.probed.add(address);
    while (this.silences.has(address)) if (!(await isOut())) this.silences.delete(address);
    this.probed.delete(address);
  }
}
