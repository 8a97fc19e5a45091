import type { Redis } from 'ioredis';
import { real } from '../common/clock.js';
import { messageOf } from '../common/errors.js';
import type { Log } from '../common/logger.js';
import { type Scheduler, timerFor } from '../common/timer.js';
import type { Watch, WatchListener } from './lock-store.js';
import type { Connection } from './connection/connection.js';
import { isLoginFailure, isPassing, isReply } from './faults.js';

interface Channel {
  readonly name: string;
  readonly lock: string;
  readonly listeners: Set<WatchListener>;
  /** The connection on which it is subscribed, or being subscribed. */
  client: Redis | undefined;
  live: boolean;
  /** A subscription that failed is not tried again before this. */
  retryAt: number;
}

const RETRY_DELAY = 1000;
const LONGEST_RETRY_DELAY = 30_000;

/**
 * Listens for releases, on one connection per master. A connection that breaks is dropped rather than repaired,
 * and its waiters subscribe anew: ioredis's own recovery is silent, and differs between versions and topologies.
 */
export class Subscriber {
  private readonly channels = new Map<string, Channel>();
  private readonly clients = new Map<string, Redis>();
  /** By master: its connections in a row that ended without a subscription, and when to try the next. */
  private readonly failures = new Map<string, { count: number; retryAt: number }>();
  private readonly proven = new WeakSet<Redis>();
  private warned = false;

  constructor(
    private readonly connection: Connection,
    private readonly scheduler: Scheduler,
    private readonly timeout: number,
    private readonly log: Log,
  ) {}

  watch(name: string, lock: string, listener: WatchListener): Watch {
    const channel = this.channels.get(name) ?? {
      name,
      lock,
      listeners: new Set(),
      client: undefined,
      live: false,
      retryAt: 0,
    };
    this.channels.set(name, channel);
    channel.listeners.add(listener);
    // The channel may have been live for another listener, but this one has heard nothing so far.
    let missed = channel.live;
    return {
      get live() {
        return channel.live;
      },
      open: () => {
        this.subscribe(channel);
        if (!missed) return;
        missed = false;
        listener.onMaybeFree();
      },
      close: () => {
        channel.listeners.delete(listener);
        if (channel.listeners.size > 0) return;
        this.channels.delete(name);
        this.unsubscribe(channel);
      },
    };
  }

  close(): void {
    this.channels.clear();
    this.warned = true;
    for (const [address, client] of this.clients) this.drop(address, client);
  }

  private subscribe(channel: Channel): void {
    const { connection } = this;
    const address = connection.addressOf(connection.slotOf(channel.lock));
    if (address === undefined || !connection.ready || real.now() < channel.retryAt) return;
    // A release is announced on its own shard, and the proxy would listen on any.
    if (connection.endpoint.servers.size > 1)
      return this.warnOfPolling('Redis is a proxy with several shards');
    const client = this.clients.get(address) ?? this.connect(address);
    if (!client || client === channel.client) return;
    this.unsubscribe(channel);
    channel.client = client;

    const silence = timerFor(() => this.drop(address, client));
    this.scheduler.schedule(silence, real.now() + this.timeout);
    client
      .call(this.connection.sharded ? 'ssubscribe' : 'subscribe', channel.name)
      .then(
        () => {
          this.proven.add(client);
          this.failures.delete(address);
          if (channel.client !== client) return;
          channel.live = true;
          for (const listener of [...channel.listeners]) listener.onMaybeFree();
        },
        (error: unknown) => {
          if (channel.client === client) this.detach(channel);
          const text = messageOf(error);
          if (!isReply(error) || isPassing(text) || isLoginFailure(error)) return;
          this.warnOfPolling(
            text.includes('NOPERM')
              ? 'The Redis user may not subscribe to the channels redisson_*'
              : 'Redis refuses SUBSCRIBE',
          );
        },
      )
      .finally(() => this.scheduler.cancel(silence));
  }

  private unsubscribe(channel: Channel): void {
    channel.client
      ?.call(this.connection.sharded ? 'sunsubscribe' : 'unsubscribe', channel.name)
      .catch(() => {});
    channel.client = undefined;
    channel.live = false;
  }

  private connect(address: string): Redis | undefined {
    if (real.now() < (this.failures.get(address)?.retryAt ?? 0)) return undefined;
    const client = this.connection
      .nodeAt(address)
      ?.duplicate({ retryStrategy: null, autoResubscribe: false });
    if (!client) return undefined;
    this.clients.set(address, client);
    const deliver = (name: string): void => {
      for (const listener of [...(this.channels.get(name)?.listeners ?? [])]) listener.onRelease();
    };
    const drop = (): void => this.drop(address, client);
    // `moved`: the server has ended a subscription because its slot went to another node.
    for (const event of ['error', 'end', 'moved']) client.on(event, drop);
    return client.on('message', deliver).on('smessage', deliver);
  }

  private drop(address: string, client: Redis): void {
    if (this.clients.get(address) !== client) return;
    this.clients.delete(address);
    client.disconnect();
    if (!this.proven.has(client)) this.backOff(address);
    for (const channel of [...this.channels.values()]) if (channel.client === client) this.detach(channel);
  }

  private detach(channel: Channel): void {
    const { live } = channel;
    channel.client = undefined;
    channel.live = false;
    if (live) for (const listener of [...channel.listeners]) listener.onMaybeFree();
    else channel.retryAt = real.now() + RETRY_DELAY;
  }

  /** A proxy without pub/sub closes the connection on each try. */
  private backOff(address: string): void {
    const count = (this.failures.get(address)?.count ?? 0) + 1;
    const delay = Math.min(RETRY_DELAY * 2 ** (count - 1), LONGEST_RETRY_DELAY);
    this.failures.set(address, { count, retryAt: real.now() + delay });
    if (count > 1 && this.connection.reaches(address))
      this.warnOfPolling('Redis ends each connection that tries to SUBSCRIBE');
  }

  private warnOfPolling(cause: string): void {
    if (this.warned) return;
    this.warned = true;
    this.log.warn(`${cause}, so waiters poll instead`);
  }
}
