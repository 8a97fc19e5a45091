import type { Cluster, Redis } from 'ioredis';
import type { StoreError } from '../store-error.js';
import { closedFault, connectionFault } from '../faults.js';
import { pause, unlessWithin } from './delay.js';

const RETRY_DELAY = 200;

export const addressOf = ({ options }: Redis): string => `${options.host}:${options.port}`;

/**
 * The masters of a Cluster, and which of them are out of reach. ioredis forgets a node whose connection ends, and
 * finds out anew with every command; for thousands of renewals that would starve those on the healthy nodes.
 */
export class Masters {
  private readonly faults = new Map<string, StoreError>();
  private closed = false;

  /** `onBack` is called when a master that was out of reach is connected again, or has been replaced. */
  constructor(
    private readonly cluster: Cluster,
    private readonly handshakeTime: number,
    private readonly login: { readonly fault: StoreError | undefined },
    private readonly onBack: (address: string) => void,
  ) {
    cluster.on('+node', (node: Redis) => {
      const address = addressOf(node);
      node.on(
        'error',
        (error) =>
          this.faults.has(address) &&
          this.faults.set(address, connectionFault(error, this.faults.get(address))),
      );
    });
    cluster.on('-node', (node: Redis) => void this.recover(addressOf(node)));
  }

  get troubled(): boolean {
    return this.faults.size > 0;
  }

  addresses(): string[] {
    const addresses = new Set<string>();
    for (const nodes of this.cluster.slots) if (nodes?.[0]) addresses.add(nodes[0]);
    return [...addresses];
  }

  addressOf(slot: number): string | undefined {
    return this.cluster.slots[slot]?.[0];
  }

  nodeAt(address: string | undefined): Redis | undefined {
    return this.cluster.nodes().find((node) => addressOf(node) === address);
  }

  /** Why the slot's master is out of reach, if it is. */
  faultAt(slot: number): StoreError | undefined {
    return this.faults.size === 0 ? undefined : this.faults.get(this.addressOf(slot) ?? '');
  }

  reaches(address: string): boolean {
    return !this.faults.has(address);
  }

  close(): void {
    this.closed = true;
  }

  private async recover(address: string): Promise<void> {
    const isWanted = (): boolean => !this.closed && this.addresses().includes(address);
    if (this.faults.has(address) || !isWanted()) return;
    this.faults.set(address, closedFault(address));
    let answered: Promise<boolean> | undefined;
    while (isWanted()) {
      await this.refreshSlots(address);
      if (!isWanted()) break;
      answered ??= this.answers(address);
      // The slots are refreshed meanwhile, as a silent master may be replaced.
      const outcome = await Promise.race([answered, pause(RETRY_DELAY)]);
      if (outcome === true) break;
      if (outcome === undefined) continue;
      answered = undefined;
      await pause(RETRY_DELAY);
    }
    this.faults.delete(address);
    this.onBack(address);
  }

  /** A node that stands still accepts connections too. */
  private async answers(address: string): Promise<boolean> {
    const node = this.nodeAt(address);
    if (!node) return false;
    return unlessWithin(this.handshakeTime, node.cluster('SLOTS'), () => node.stream?.destroy()).then(
      () => true,
      () => false,
    );
  }

  /** Also puts the masters that ioredis has forgotten back in its pool. */
  private async refreshSlots(wanted: string): Promise<void> {
    const { cluster } = this;
    if (cluster.status !== 'ready') return;
    const error = await new Promise((resolve) => cluster.refreshSlotsCache(resolve));
    if (!error || cluster.status !== 'ready') return;
    const fault = this.login.fault ?? connectionFault(error);
    // The connections that have logged in before still renew their locks.
    if (fault.fault === 'refused' || this.login.fault) this.faults.set(wanted, fault);
    // None of the nodes that are left in the pool answers, so it starts again from the seeds.
    else cluster.disconnect(true);
  }
}
