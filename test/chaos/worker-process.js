import { fork } from 'node:child_process';
import { once } from 'node:events';
import { startProxy, until } from '../../tooling/redis/index.js';
import { guardAgainstOrphan } from '../../tooling/redis/orphan-guard.js';
import { now } from './clock.js';

const MAIN = new URL('worker/main.js', import.meta.url);
const PATIENCE = 30_000;

/** One worker, through any number of deaths, with a proxy of its own in front of each server. */
export class WorkerProcess {
  /** From the latest report. */
  status;
  diedAt = -Infinity;
  /** Gets each ticket that the worker gives away. */
  onTicket;
  // A paused worker cannot notice that its parent is gone. It has no directory to remove.
  #guard = guardAgainstOrphan('');
  #settings;
  #history;
  #child;
  #closed;
  #lives = 0;
  #suffering;
  #stopped = false;
  #questions = 0;
  #answers = new Map();

  static async create(index, topology, history, { seed, plant, replicas, safeFailover }) {
    const servers = [...topology.nodes, ...topology.sentinels];
    const proxies = await Promise.all(servers.map(startProxy));
    const natMap = Object.fromEntries(
      servers.map(({ host, port }, server) => [`${host}:${port}`, { host, port: proxies[server].port }]),
    );
    const sentinelProxies = proxies.splice(topology.nodes.length);
    return new WorkerProcess(`worker${index}`, { proxies, sentinelProxies }, history, {
      seed,
      plant,
      replicas,
      safeFailover,
      source: topology.sourceFor(natMap),
    });
  }

  constructor(name, { proxies, sentinelProxies }, history, settings) {
    this.name = name;
    this.proxies = proxies;
    this.sentinelProxies = sentinelProxies;
    this.#history = history;
    this.#settings = settings;
  }

  async start() {
    if (this.#stopped) return;
    const name = `${this.name}.${++this.#lives}`;
    this.status = this.#suffering = undefined;
    this.#history.open(name);
    this.#child = fork(MAIN, [JSON.stringify({ ...this.#settings, name })]);
    this.#guard.watch(this.#child);
    this.#child.on('message', ({ letter, question, answer, status, suffering, ...report }) => {
      if (question) return this.#answers.get(question)?.(answer);
      if (letter) return this.onTicket(letter);
      this.status = status;
      this.#suffering ??= suffering;
      this.#history.add(name, report);
    });
    this.#closed = once(this.#child, 'close').then(([code, signal]) => {
      this.diedAt = now();
      this.#history.checker.disturbances.begin(name, this.diedAt);
      for (const resolve of this.#answers.values()) resolve(undefined);
      this.#history.close(name);
      if (this.#stopped || this.#suffering === 'SIGKILL') return;
      this.#history.violation('crash', `${name} ended with ${signal ?? `code ${code}`}`);
    });
    await this.#until(() => this.status, 'to start');
  }

  async pauseWhileHolding(meanwhile) {
    await this.#signalWhileHolding('SIGSTOP');
    await meanwhile();
    // Again until it reports: a starved process may stop only after the first signal.
    this.status = undefined;
    await this.#until(() => this.#child.kill('SIGCONT') && this.status, 'to go on');
  }

  async killWhileHolding(meanwhile) {
    await this.#signalWhileHolding('SIGKILL');
    await this.#closed;
    await meanwhile?.();
    await this.start();
  }

  /** Resolves to what became of a hold with these options, whose work blocked the event loop. */
  blockWhileHolding(time, options) {
    return this.#until(() => this.#ask({ block: { time, options } }), 'to block while it holds a lock');
  }

  /** Resolves to the time at which the worker was granted a new key, in the slot of this lock. */
  probe(lock) {
    return this.#until(
      () => this.#ask({ probe: `${this.name}probe${this.#questions}{${lock}}` }),
      'to be granted a free key',
    );
  }

  deliver(letter) {
    this.#child?.send({ letter }, () => {});
  }

  async finish() {
    this.#child.send({ finish: true }, () => {});
    await this.#until(() => this.status.state === 'idle', 'to finish its calls');
  }

  async stop() {
    this.#stopped = true;
    this.#child?.kill('SIGKILL');
    const proxies = [...this.proxies, ...this.sentinelProxies];
    await Promise.all([this.#closed, ...proxies.map((proxy) => proxy.stop())]);
    await this.#guard.cleanUp();
  }

  /** Resolves to nothing if the worker is dead, or dies first. */
  async #ask(message) {
    if (!this.status || !this.#child.connected) return undefined;
    const question = ++this.#questions;
    const answer = await new Promise((resolve) => {
      this.#answers.set(question, resolve);
      this.#child.send({ question, ...message }, () => {});
    });
    this.#answers.delete(question);
    return answer;
  }

  async #signalWhileHolding(signal) {
    this.#suffering = undefined;
    this.#child.send({ signal }, () => {});
    await this.#until(() => this.#suffering, 'to hold a lock');
  }

  #until(condition, what) {
    return until(condition, { timeout: PATIENCE, what: `${this.name} ${what}` });
  }
}
