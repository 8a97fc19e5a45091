import type { Redis } from 'ioredis';
import { StoreError } from '../store-error.js';
import { isLoginFailure } from '../faults.js';
import { unlessWithin } from './delay.js';
import { CLUSTER, type Endpoint, IN_DOUBT, isUnchanged, probeEndpoint } from './endpoint.js';
import { SideConnection } from './side-connection.js';

// While some keys of a proxy get no answer.
const LOOKS_PER_PROBE = 16;

/** Finds out what each new socket of a client leads to, and whether that changes while it is open. */
export class Prober {
  private readonly side: SideConnection;
  /** The last probe got no answer, though a proxy was there. One of its shards holds up all that is sent after. */
  private stalled = false;
  /** This socket was taken into use without a probe. */
  private unprobed = false;
  private looks = 0;

  constructor(
    private readonly client: Redis,
    private readonly prefix: string,
    private readonly timeout: number,
  ) {
    this.side = new SideConnection(client, timeout);
  }

  /** Ends a socket that gives no answer. */
  async identify(): Promise<Endpoint> {
    const { client, prefix } = this;
    const { stream } = client;
    this.looks = 0;
    [this.unprobed, this.stalled] = [this.stalled, false];
    if (this.unprobed) return IN_DOUBT;
    const front = client.options.sentinels ? 'server' : this.askFront();
    const endpoint = await unlessWithin(this.timeout, probeEndpoint(client, prefix), async () => {
      this.stalled = (await front) === 'proxy' && !stream.destroyed;
      stream.destroy();
    });
    // A proxy that has only one shard in use now may take another into use later.
    const mayBeProxy = endpoint !== CLUSTER && endpoint.mixesKeys && (await front) !== 'server';
    return mayBeProxy ? { ...endpoint, mixesKeys: false } : endpoint;
  }

  /** Ends the socket if it no longer leads where it did. */
  look(endpoint: Endpoint): void {
    const { client, prefix, side } = this;
    const { stream } = client;
    const reconnect = (): void => void stream.destroy();
    if (this.unprobed)
      return void side.ask((through) => probeEndpoint(through, prefix)).then(reconnect, () => {});
    const looks = ++this.looks;
    const isPowerOfTwo = Number.isInteger(Math.log2(looks));
    if (endpoint.incomplete && (isPowerOfTwo || looks % LOOKS_PER_PROBE === 0)) {
      const probe = side.ask((through) => probeEndpoint(through, prefix));
      return void probe.then(
        ({ incomplete }) => incomplete || reconnect(),
        () => {},
      );
    }
    const check = (through: Redis): Promise<unknown> =>
      isUnchanged(through, endpoint, prefix).then((unchanged) => unchanged || reconnect());
    // A switch that came before this client listened to the sentinels shows only to a new connection.
    const anew = client.options.sentinels && isPowerOfTwo;
    if (anew) side.close();
    if (anew || endpoint.servers.size > 1) side.ask(check).catch(() => {});
    else unlessWithin(this.timeout, check(client), reconnect).catch(reconnect);
  }

  close(): void {
    this.side.close();
  }

  /** Every server answers INFO. A proxy may too, so this only ever counts against one. */
  private async askFront(): Promise<'server' | 'proxy' | 'unknown'> {
    this.side.close();
    let connected = false;
    try {
      await this.side.ask((client) => client.once('ready', () => (connected = true)).info('replication'));
      return 'server';
    } catch (error) {
      return connected && !(error instanceof StoreError) && !isLoginFailure(error) ? 'proxy' : 'unknown';
    }
  }
}
