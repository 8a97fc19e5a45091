import { fork } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { until } from '../../tooling/redis/index.js';

/** Far below the default of 30 s, so that renewal and expiry fit into the demo. */
export const LEASE = 3000;

export const OPERATOR_PASSWORD = randomBytes(6).toString('hex');

/** One process of the shop. */
class Replica {
  /** When it skipped the cron job. */
  skips = [];

  constructor(name, redisUrl) {
    this.name = name;
    // Detached, so that Ctrl-C reaches the demo alone, which then cleans up in order.
    this.child = fork(new URL('../dist/demo/replica.js', import.meta.url), {
      env: {
        ...process.env,
        REPLICA: name,
        REDIS_URL: redisUrl,
        WATCHDOG_TIMEOUT: `${LEASE}`,
        OPERATOR_PASSWORD,
      },
      stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
      detached: true,
    });
    this.exited = once(this.child, 'exit');
    this.child.on('message', ({ skippedAt, url, clientId }) => {
      if (skippedAt) this.skips.push(skippedAt);
      else Object.assign(this, { url, clientId });
    });
  }

  async ready() {
    await until(() => this.url || this.child.exitCode !== null, {
      timeout: 40_000,
      what: `replica ${this.name} to listen`,
    });
    if (!this.url) throw new Error(`Replica ${this.name} did not start.`);
    return this;
  }

  async post(path, json) {
    const response = await fetch(this.url + path, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(json),
      signal: AbortSignal.timeout(30_000),
    });
    return { status: response.status, body: await response.json() };
  }

  order(sku, pathPrefix = '') {
    return this.post(`${pathPrefix}/products/${sku}/orders`, { quantity: 1 });
  }

  /** The supplier takes 250 ms for each line. */
  deliver(lineCount) {
    return this.post('/deliveries', Array(lineCount).fill({ sku: 'spoon', units: 1 }));
  }

  stop(signal) {
    this.child.kill(signal);
    return this.exited;
  }
}

/** The replicas, and a view of their Redis that does not go through the library. */
export class Shop {
  replicas = [];

  constructor(server) {
    this.redisUrl = server.url;
    this.redis = server.admin;
  }

  startReplica(name) {
    const replica = new Replica(name, this.redisUrl);
    this.replicas.push(replica);
    return replica.ready();
  }

  setStock(sku, units) {
    return this.redis.hset('shop:stock', sku, units);
  }

  async stockOf(sku) {
    return Number(await this.redis.hget('shop:stock', sku));
  }

  async holderOf(key) {
    const [owner] = await this.redis.hkeys(`lock:${key}`);
    return this.replicas.find(({ clientId }) => owner?.startsWith(`${clientId}:`));
  }

  /** Waits until a replica other than `former` holds the key. */
  nextHolderOf(key, former) {
    const isNew = (holder) => holder !== former && holder;
    return until(() => this.holderOf(key).then(isNew), { what: `a new holder of lock:${key}` });
  }

  async stop() {
    await Promise.all(this.replicas.map((replica) => replica.stop('SIGKILL')));
  }
}
