import type { Cluster, Redis } from 'ioredis';
import type { StoreError } from '../store-error.js';
import { closedFault, connectionFault } from '../faults.js';
import { pause, unlessWithin } from './delay.js';
import type { Health } from './health.js';
import { pooledNode } from './ioredis-internals.js';

const RETRY_DELAY = 200;

export const addressOf = ({ options }: Redis): string => `${options.host}:${options.port}`;

/**
 * The masters of a Cluster, and the reconnect to each. ioredis forgets a node whose connection ends, and
 * finds out anew with every command; for thousands of renewals that would starve those on the healthy nodes.
 */
export class Masters {
  private closed = false;

  /** `onBack` is called when a master that was out of reach is connected again, or has been replaced. */
  constructor(
    private readonly cluster: Cluster,
    private readonly health: Health,
    private readonly handshakeTime: number,
    private readonly login: { readonly fault: StoreError | undefined },
    private readonly onBack: (address: string) => void,
  ) {
    cluster.on('+node', (node: Redis) => {
      const address = addressOf(node);
      node.on('error', (error) => {
        const before = health.disconnectOf(address);
        if (before) health.setDisconnected(address, connectionFault(error, before));
      });
    });
    cluster.on('-node', (node: Redis) => void this.recover(addressOf(node)));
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
    return address === undefined ? undefined : pooledNode(this.cluster, address);
  }

  close(): void {
    this.closed = true;
  }

  private async recover(address: string): Promise<void> {
    const isWanted = (): boolean => !this.closed && this.addresses().includes(address);
    if (this.health.disconnectOf(address) || !isWanted()) return;
    this.health.setDisconnected(address, closedFault(address));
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
    this.health.setDisconnected(address, undefined);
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
    if (fault.fault === 'refused' || this.login.fault) this.health.setDisconnected(wanted, fault);
    // None of the nodes that are left in the pool answers, so it starts again from the seeds.
    else cluster.disconnect(true);
  }
}
