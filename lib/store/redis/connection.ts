import type { Redis } from 'ioredis';
import type { StoreError } from '../lock-store.js';
import { type Client, copyOf, isCluster } from './client.js';
import { connectionFault, isFailedSelect, isReply } from './faults.js';
import { slotOf } from './key-slot.js';
import { Masters } from './masters.js';

export interface ConnectionListener {
  /** It has connected, or a Cluster's master is back. */
  onReady(): void;
  onFault?(fault: StoreError): void;
}

// A handshake takes several round trips, so it gets this long even if one answer may not.
const LEAST_HANDSHAKE_TIME = 1000;

const ignore = (): void => {};

/** One connection to Redis, or one to each node of a Cluster. It reconnects by itself until it is closed. */
export class Connection {
  readonly client: Client;
  readonly clustered: boolean;
  /** Whether releases are announced by sharded pub/sub, as Redisson does wherever a Cluster has it. */
  sharded = false;
  private fault: StoreError | undefined;
  private readonly masters: Masters | undefined;
  private probed: boolean;
  private closed = false;
  private readonly listeners: ConnectionListener[] = [];

  constructor(template: Client, timeout: number) {
    const client = (this.client = copyOf(template));
    const handshakeTime = Math.max(timeout, LEAST_HANDSHAKE_TIME);
    this.clustered = isCluster(client);
    this.probed = !this.clustered;
    if (isCluster(client)) {
      this.masters = new Masters(client, () => this.announceReady());
      client.on('+node', (node: Redis) => limitHandshakes(node, handshakeTime));
    } else {
      limitHandshakes(client, handshakeTime);
    }
    this.client.on('ready', () => void this.becomeReady());
    this.client.on('error', (error: unknown) => this.onError(error));
  }

  get ready(): boolean {
    return this.probed && this.client.status === 'ready' && !this.closed;
  }

  readyFor(slot: number): boolean {
    return this.ready && !this.masters?.faultAt(slot);
  }

  /** Why it is not ready for the slot, if that is known. */
  faultAt(slot: number): StoreError | undefined {
    return this.fault ?? this.masters?.faultAt(slot);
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
    this.masters?.close();
    this.client.disconnect();
  }

  slotOf(lock: string): number {
    return this.clustered ? slotOf(lock) : 0;
  }

  /** `host:port` of the slot's master; the same text for every slot outside a Cluster. */
  addressOf(slot: number): string | undefined {
    return this.masters ? this.masters.addressOf(slot) : '';
  }

  /** Undefined while a Cluster has no connection to that master. */
  nodeAt(address: string | undefined): Redis | undefined {
    return isCluster(this.client) ? this.masters!.nodeAt(address) : this.client;
  }

  /** The address of every master. */
  addresses(): string[] {
    return this.masters?.addresses() ?? [''];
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

  private onError(error: unknown): void {
    // ioredis would go on in database 0, where the other holders are not.
    if (isFailedSelect(error)) this.reset(0);
    const fault = (this.fault = connectionFault(error));
    if (!this.closed) for (const listener of this.listeners) listener.onFault?.(fault);
  }

  private async becomeReady(): Promise<void> {
    if (!isCluster(this.client) && this.client.stream.destroyed) return;
    while (!this.probed && this.client.status === 'ready') {
      try {
        await Promise.any(this.addresses().map((address) => this.probeSharding(address)));
        this.probed = true;
      } catch {
        await new Promise((resolve) => setTimeout(resolve, 100));
      }
    }
    this.fault = undefined;
    this.announceReady();
  }

  private announceReady(): void {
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

/** ioredis waits for ever for a server that accepts a connection and then says nothing. */
function limitHandshakes(node: Redis, time: number): void {
  node.on('connect', () => {
    const { stream } = node;
    setTimeout(() => node.status === 'connect' && stream.destroy(), time).unref();
  });
}
