import slotOf from 'cluster-key-slot';
import type { Redis } from 'ioredis';
import type { StoreError } from '../lock-store.js';
import { type Client, copyOf, isCluster } from './client.js';
import { connectionFault, isReply } from './faults.js';

export interface ConnectionListener {
  onReady(): void;
  onFault(fault: StoreError): void;
}

const ignore = (): void => {};

/** One connection to Redis, or one to each node of a Cluster. It reconnects by itself until it is closed. */
export class Connection {
  readonly client: Client;
  readonly clustered: boolean;
  /** Whether releases are announced by sharded pub/sub, as Redisson does wherever a Cluster has it. */
  sharded = false;
  /** Why it is not ready, if that is known. */
  fault: StoreError | undefined;
  private probed: boolean;
  private closed = false;
  private readonly listeners: ConnectionListener[] = [];

  constructor(template: Client) {
    this.client = copyOf(template);
    this.clustered = isCluster(this.client);
    this.probed = !this.clustered;
    this.client.on('ready', () => void this.becomeReady());
    this.client.on('error', (error: unknown) => {
      const fault = (this.fault = connectionFault(error));
      if (!this.closed) for (const listener of this.listeners) listener.onFault(fault);
    });
  }

  get ready(): boolean {
    return this.probed && this.client.status === 'ready' && !this.closed;
  }

  listen(listener: ConnectionListener): void {
    this.listeners.push(listener);
  }

  open(): void {
    const { status } = this.client;
    if (!this.closed && (status === 'wait' || status === 'end')) this.client.connect().catch(ignore);
  }

  close(): void {
    this.closed = true;
    this.client.disconnect();
  }

  slotOf(lock: string): number {
    return this.clustered ? slotOf(lock) : 0;
  }

  /** `host:port` of the slot's master; the same text for every slot outside a Cluster. */
  addressOf(slot: number): string | undefined {
    return isCluster(this.client) ? this.client.slots[slot]?.[0] : '';
  }

  /** Undefined while a Cluster has no connection to that master. */
  nodeAt(address: string | undefined): Redis | undefined {
    if (!isCluster(this.client)) return this.client;
    return this.client.nodes().find(({ options }) => `${options.host}:${options.port}` === address);
  }

  /** The address of every master. */
  addresses(): string[] {
    return isCluster(this.client) ? [...new Set(this.client.slots.flatMap((nodes) => nodes[0] ?? []))] : [''];
  }

  refreshSlots(): void {
    if (isCluster(this.client) && this.ready) this.client.refreshSlotsCache();
  }

  /** Replaces a connection that has gone silent or leads to a replica. ioredis notices neither. */
  reset(slot: number): void {
    this.nodeAt(this.addressOf(slot))?.stream?.destroy();
    this.refreshSlots();
  }

  /** Writes all that `send` sends in one system call per node. */
  corked(send: () => void): void {
    const nodes = isCluster(this.client) ? this.client.nodes('master') : [this.client];
    const streams = nodes.map((node): Redis['stream'] | undefined => node.stream);
    for (const stream of streams) stream?.cork();
    send();
    for (const stream of streams) stream?.uncork();
  }

  private async becomeReady(): Promise<void> {
    while (!this.probed && this.client.status === 'ready') {
      try {
        await Promise.any(this.addresses().map((address) => this.probeSharding(address)));
        this.probed = true;
      } catch {
        await new Promise((resolve) => setTimeout(resolve, 100));
      }
    }
    this.fault = undefined;
    if (this.ready) for (const listener of this.listeners) listener.onReady();
  }

  private async probeSharding(address: string): Promise<void> {
    try {
      await (this.nodeAt(address) ?? this.client).call('PUBSUB', 'SHARDNUMSUB');
      this.sharded = true;
    } catch (error) {
      if (!isReply(error)) throw error;
    }
  }
}
