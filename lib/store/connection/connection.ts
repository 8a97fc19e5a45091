import type { Cluster, Redis } from 'ioredis';
import { StoreError } from '../store-error.js';
import { closedFault, connectionFault, isBadCertificate, isFailedSelect, isReply } from '../faults.js';
import { slotOf } from '../key-slot.js';
import { copyOf, retryDelay } from './client.js';
import { after, pause, unlessWithin, within } from './delay.js';
import { CLUSTER, type Endpoint, isReplica } from './endpoint.js';
import { Health, type HealthListener } from './health.js';
import {
  checkInternals,
  ignoreFailedAsking,
  onHiddenError,
  type ScriptSender,
  scriptSender,
} from './ioredis-internals.js';
import type { Login } from './login.js';
import { Masters } from './masters.js';
import { Prober } from './prober.js';
import { SideConnection } from './side-connection.js';
import { SlotOwners } from './slot-owners.js';
import { type Client, clusterAround, isCluster } from './source.js';

interface ConnectionSettings {
  readonly template: Client;
  readonly login: Login;
  /** The start of every lock's name. */
  readonly prefix: string;
  readonly timeout: number;
  readonly batchAcrossKeys: boolean;
  /** A further test of each new connection outside a Cluster. */
  readonly check?: (client: Redis, endpoint: Endpoint) => Promise<void>;
}

// A handshake takes several round trips, so it gets this long even if one answer may not.
const LEAST_HANDSHAKE_TIME = 1000;
const PROBE_RETRY_DELAY = 100;

const ONE_SERVER = [''];

const ignore = (): void => {};

/** One connection to Redis, or one to each node of a Cluster. It reconnects by itself until it is closed. */
export class Connection {
  client!: Client;
  send!: ScriptSender;
  /** Until the first probe this is a guess, by which nothing is sent. */
  endpoint: Endpoint = { placement: 'anywhere', mixesKeys: true, servers: new Map() };
  /** Whether releases are announced by sharded pub/sub, as Redisson does wherever a Cluster has it. */
  sharded = false;
  readonly health = new Health();
  private masters: Masters | undefined;
  private owners: SlotOwners | undefined;
  private prober: Prober | undefined;
  /** Scripts have their own, as a proxy that hangs up on a command would take them along. */
  private readonly sides: { command?: SideConnection; script?: SideConnection } = {};
  /** What the probe was for: a Cluster as a whole, or else one socket. */
  private probed: object | undefined;
  private attempts = 0;
  private closed = false;
  private readonly handshakeTime: number;

  constructor(private readonly settings: ConnectionSettings) {
    this.handshakeTime = Math.max(settings.timeout, LEAST_HANDSHAKE_TIME);
    this.use(settings.template);
  }

  get clustered(): boolean {
    return this.masters !== undefined;
  }

  get ready(): boolean {
    const { client } = this;
    return (
      client.status === 'ready' &&
      this.probed === (isCluster(client) ? client : client.stream) &&
      !this.closed
    );
  }

  readyFor(slot: number): boolean {
    return this.ready && !this.disconnectAt(slot);
  }

  reaches(address: string): boolean {
    return this.ready && !this.health.disconnectOf(address);
  }

  /** Why it is not ready for the slot, if that is known. */
  faultAt(slot: number): StoreError | undefined {
    const login = this.readyFor(slot) ? undefined : this.settings.login.fault;
    const own = this.ownFaultAt(slot);
    return own?.fault === 'refused' ? own : (login ?? own);
  }

  /** Leaves out the wait for credentials, which comes and goes with each attempt to connect. */
  ownFaultAt(slot: number): StoreError | undefined {
    return this.health.fault ?? this.disconnectAt(slot);
  }

  listen(listener: HealthListener): void {
    this.health.listen(listener);
  }

  open(): void {
    const { status } = this.client;
    if (!this.closed && (status === 'wait' || status === 'end')) this.client.connect().catch(ignore);
  }

  close(): void {
    this.closed = true;
    for (const part of [this.masters, this.prober, ...Object.values(this.sides)]) part?.close();
    this.client.disconnect();
  }

  slotOf(lock: string): number {
    return this.masters ? slotOf(lock) : 0;
  }

  /** `host:port` of the slot's master; the same text for every slot outside a Cluster. */
  addressOf(slot: number): string | undefined {
    return this.masters ? this.masters.addressOf(slot) : '';
  }

  /** Undefined while a Cluster has no connection to that master. */
  nodeAt(address: string | undefined): Redis | undefined {
    return isCluster(this.client) ? this.masters!.nodeAt(address) : this.client;
  }

  /** The master of each slot, without the single slots that ioredis changes upon a redirection. */
  get slotOwners(): readonly (string | undefined)[] {
    return this.owners?.owners ?? ONE_SERVER;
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

  /** A master can be replaced while the connection to it, or to a proxy before it, stays open. */
  lookForNewMaster(): void {
    if (!this.ready) return;
    if (this.owners) this.owners.look();
    else this.prober!.look(this.endpoint);
  }

  /** Sends a command outside the batches. Where a proxy may hang up on it, it gets a connection of its own. */
  ask<T>(
    address: string,
    question: (node: Redis) => Promise<T>,
    kind: 'command' | 'script' = 'command',
  ): Promise<T> {
    const { timeout } = this.settings;
    const node = this.reaches(address) ? this.nodeAt(address) : undefined;
    const mayBeProxy = !this.clustered && !this.endpoint.mixesKeys;
    if (node && mayBeProxy) return (this.sides[kind] ??= new SideConnection(node, timeout)).ask(question);
    if (node) return within(timeout, question(node), () => StoreError.timedOut(timeout));
    this.refreshSlots();
    return Promise.reject(
      new StoreError(`cannot reach Redis${address && ` at ${address}`}`, 'transient', false),
    );
  }

  /** Redis has refused keys of different slots in one script. */
  stopMixingKeys(): void {
    const { endpoint } = this;
    if (!endpoint.mixesKeys && endpoint.placement !== 'anywhere') return;
    this.endpoint = {
      ...endpoint,
      mixesKeys: false,
      placement: endpoint.placement === 'cluster' ? 'cluster' : 'slots',
    };
  }

  /** The server has redirected a key. Says whether the connection is to its Cluster now. */
  joinCluster(): boolean {
    const node = this.client;
    if (isCluster(node)) return true;
    const cluster = this.closed ? undefined : clusterAround(node);
    if (!cluster) return false;
    this.health.fault = undefined;
    this.use(cluster);
    node.disconnect();
    this.open();
    return true;
  }

  private disconnectAt(slot: number): StoreError | undefined {
    return this.health.anyDown ? this.health.disconnectOf(this.addressOf(slot)) : undefined;
  }

  private use(template: Client): void {
    const client = (this.client = copyOf(template));
    checkInternals(client);
    this.send = scriptSender(client);
    client.on('error', (error: unknown) => client === this.client && this.onError(error));
    if (isCluster(client)) {
      this.adopt(CLUSTER);
      this.masters = new Masters(client, this.health, this.handshakeTime, this.settings.login, (back) =>
        this.announceReady([back]),
      );
      this.owners = new SlotOwners(client, {
        onFailover: (deposed) => this.announceReady(deposed),
        onMoved: (slots) => this.health.announceMoved(slots),
      });
      client.on('+node', (node: Redis) => this.prepare(node));
      client.on('ready', () => void this.probeCluster(client));
    } else {
      this.prepare(client);
      this.prober = new Prober(client, this.settings.prefix, this.handshakeTime);
      // ioredis counts anew after each handshake, even if the login or the probe then fails.
      client.options.retryStrategy = () => retryDelay(++this.attempts);
      client.on('ready', () => void this.probeServer(client));
      // It gives up when it cannot even start to connect, as when there are no credentials.
      client.on('end', () => after(retryDelay(++this.attempts), () => this.open()));
    }
  }

  private prepare(node: Redis): void {
    this.settings.login.applyTo(node);
    onHiddenError(node, (error) => isBadCertificate(error) && (this.ready || this.onError(error)));
    ignoreFailedAsking(node);
    // ioredis waits for ever for a server that accepts a connection and then says nothing.
    node.on('connect', () => {
      const { stream } = node;
      after(this.handshakeTime, () => node.status === 'connect' && stream.destroy());
    });
  }

  private adopt(endpoint: Endpoint): void {
    this.endpoint = { ...endpoint, mixesKeys: endpoint.mixesKeys && this.settings.batchAcrossKeys };
  }

  private async probeServer(client: Redis): Promise<void> {
    const { stream } = client;
    const { check } = this.settings;
    const isCurrent = (): boolean => client.stream === stream && !stream.destroyed && !this.closed;
    while (isCurrent()) {
      try {
        const endpoint = await this.prober!.identify();
        if (!isCurrent()) return;
        if (endpoint === CLUSTER) {
          if (this.joinCluster()) return;
          throw new StoreError('Redis is a Cluster; give the host and port of a node', 'refused', false);
        }
        if (check) await unlessWithin(this.handshakeTime, check(client, endpoint), () => stream.destroy());
        const sharded = endpoint.placement === 'cluster' && (await this.askForShardedPubSub(client));
        if (!isCurrent()) return;
        this.sharded = sharded;
        this.adopt(endpoint);
        return this.onProbed(stream);
      } catch (error) {
        if (error instanceof StoreError || isCurrent()) this.onError(error);
        else this.health.fault ??= closedFault(undefined);
        if (this.health.fault?.fault === 'refused') stream.destroy();
        await pause(PROBE_RETRY_DELAY);
      }
    }
  }

  private askForShardedPubSub(node: Client): Promise<boolean> {
    const answer = node.call('PUBSUB', 'SHARDNUMSUB').then(
      () => true,
      (error: unknown) => (isReply(error) ? false : Promise.reject(error)),
    );
    return within(this.handshakeTime, answer, () => closedFault(undefined));
  }

  private async probeCluster(cluster: Cluster): Promise<void> {
    while (this.probed !== cluster) {
      if (cluster.status !== 'ready') return;
      try {
        const nodes = this.addresses().map((address) => this.nodeAt(address) ?? cluster);
        this.sharded = await Promise.any(nodes.map((node) => this.askForShardedPubSub(node)));
        break;
      } catch {
        // The only master may have been replaced.
        if (cluster.status === 'ready') cluster.refreshSlotsCache();
        await pause(PROBE_RETRY_DELAY);
      }
    }
    this.onProbed(cluster);
  }

  private onProbed(probed: object): void {
    this.probed = probed;
    // The first write to a replica ends the connection again.
    if (!isReplica(this.endpoint)) this.attempts = 0;
    this.health.fault = undefined;
    this.announceReady();
  }

  private onError(error: unknown): void {
    if (!isFailedSelect(error)) return this.report(error);
    // ioredis would go on in database 0, where the other holders are not.
    this.reset(0);
    // ioredis may tell of a refused login only after what failed because of it.
    after(0, () => this.ready || this.report(error));
  }

  private report(error: unknown): void {
    const fault = (this.health.fault = connectionFault(error, this.health.fault));
    if (!this.closed) this.health.announceFault(fault);
  }

  private announceReady(masters?: string[]): void {
    if (this.ready) this.health.announceReady(masters);
  }
}
