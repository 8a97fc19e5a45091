import type { Redis, RedisOptions } from 'ioredis';
import { messageOf } from '../../common/errors.js';
import { StoreError } from '../store-error.js';
import { within } from './delay.js';
import { loginOnConnect } from './ioredis-internals.js';
import { type Client, isCluster } from './source.js';

export interface RedisCredentials {
  /** Default: the one in the `redis` option. */
  username?: string;
  password: string;
}

export type CredentialsProvider = () => RedisCredentials | PromiseLike<RedisCredentials>;

export type Secrets = Pick<RedisOptions, 'username' | 'password' | 'sentinelUsername' | 'sentinelPassword'>;

/** Gives each connect the credentials of that moment: the provider's, or else those that the template has by then. */
export class Login {
  /** Why the provider has given none, if the latest question to it is open or has failed. */
  fault: StoreError | undefined;
  /** What `fetch` last gave. */
  latest: Secrets = {};
  onFetched: ((secrets: Secrets) => void) | undefined;
  /** Takes the place of `fetch` in a thread, which has neither the provider nor the user's client. */
  borrow: (() => Promise<Secrets>) | undefined;
  private asking: Promise<Secrets> | undefined;
  private readonly atBoot: Secrets;

  constructor(
    private readonly template: Client,
    private readonly provider: CredentialsProvider | undefined,
    private readonly timeout: number,
  ) {
    this.atBoot = secretsOf(template);
  }

  /** For a client that has not connected yet. It covers the client's copies too, which a Cluster makes by itself. */
  applyTo(client: Redis): Redis {
    const own = secretsOf(client);
    loginOnConnect(client, async () =>
      Object.assign(client.options, own, await (this.borrow?.() ?? this.fetch())),
    );
    const duplicate = client.duplicate.bind(client) as (options: RedisOptions) => Redis;
    // A Cluster's own copies would send READONLY and CLIENT SETNAME, which an ACL or a service may refuse.
    const { connectionName } = client.options;
    const copy = (options: RedisOptions): Redis =>
      this.applyTo(duplicate({ ...own, ...options, connectionName, readOnly: false }));
    return Object.assign(client, { duplicate: copy });
  }

  /** Only what differs from the boot, as a node of a Cluster may have credentials of its own. */
  async fetch(): Promise<Secrets> {
    const changed = Object.entries(secretsOf(this.template)).filter(
      ([name, value]) => value !== this.atBoot[name as keyof Secrets],
    );
    // Connects that overlap share one question.
    const provided = this.provider && (await (this.asking ??= this.ask(this.provider)));
    this.latest = { ...Object.fromEntries(changed), ...provided };
    this.onFetched?.(this.latest);
    return this.latest;
  }

  private async ask(provider: CredentialsProvider): Promise<Secrets> {
    this.fault ??= refusal('has not answered', 'transient');
    try {
      const answer = Promise.resolve().then(provider);
      const late = (): Error => refusal(`did not answer within ${this.timeout} ms`);
      const { username, password } = Object(await within(this.timeout, answer, late)) as RedisCredentials;
      if (typeof password !== 'string' || typeof (username ?? '') !== 'string') {
        throw refusal('must give { username, password }, of which the password is required, as strings');
      }
      this.fault = undefined;
      return username ? { username, password } : { password };
    } catch (error) {
      throw (this.fault =
        error instanceof StoreError ? error : refusal(`failed: ${messageOf(error)}`, 'refused', error));
    } finally {
      this.asking = undefined;
    }
  }
}

function secretsOf(client: Client): Secrets {
  const options: Secrets = (isCluster(client) ? client.options.redisOptions : client.options) ?? {};
  const { username, password, sentinelUsername, sentinelPassword } = options;
  return { username, password, sentinelUsername, sentinelPassword };
}

function refusal(problem: string, fault: StoreError['fault'] = 'refused', cause?: unknown): StoreError {
  return new StoreError(`cannot log in to Redis: the credentials function ${problem}`, fault, false, cause);
}
