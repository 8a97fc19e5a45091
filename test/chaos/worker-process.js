import { fork } from 'node:child_process';
import { once } from 'node:events';
import { startProxy, until } from '../../tooling/redis/index.js';
import { guardAgainstOrphan } from '../../tooling/redis/orphan-guard.js';
import { now } from './clock.js';

const MAIN = new URL('worker/main.js', import.meta.url);
const PATIENCE = 60_000;
// Three reports that were due and did not come.
const STALL = 150;

/** One worker, through any number of deaths, with a proxy of its own in front of each server. */
export class WorkerProcess {
  /** From the latest report. */
  status;
  /** The name of the present process. */
  life;
  /** When a process last ended that may still be on a roster. */
  diedAt = -Infinity;
  /** Gets each ticket that the worker gives away. */
  onTicket;
  // A paused worker cannot notice that its parent is gone. It has no directory to remove.
  #guard = guardAgainstOrphan('');
  #settings;
  #history;
  #child;
  #next;
  #closed;
  #lives = 0;
  #suffering;
  #stopped = false;
  #questions = 0;
  #answers = new Map();

  static async create(index, topology, history, { seed, pace, plant, replicas, fallback, safeFailover }) {
    const servers = [...topology.nodes, ...topology.sentinels];
    const proxies = await Promise.all(servers.map(startProxy));
    const natMap = Object.fromEntries(
      servers.map(({ host, port }, server) => [`${host}:${port}`, { host, port: proxies[server].port }]),
    );
    const sentinelProxies = proxies.splice(topology.nodes.length);
    return new WorkerProcess(`worker${index}`, { proxies, sentinelProxies }, history, {
      seed,
      pace,
      plant,
      replicas,
      fallback,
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

  /** Has the next process load its code, and wait for `start`. */
  async load() {
    const name = `${this.name}.${++this.#lives}`;
    const child = fork(MAIN, [JSON.stringify({ ...this.#settings, name })]);
    const closed = once(child, 'close');
    this.#next = { name, child, closed };
    await Promise.race([once(child, 'message'), closed]);
  }

  async start() {
    if (this.#stopped) return;
    if (!this.#next) await this.load();
    const { name, child, closed } = this.#next;
    const { checker } = this.#history;
    [this.life, this.#child] = [name, child];
    this.status = this.#suffering = this.#next = undefined;
    let heardAt = now();
    this.#history.open(name);
    checker.corners.addLife(name, heardAt);
    this.#guard.watch(child);
    child.on('message', ({ letter, question, answer, status, suffering, ...report }) => {
      if (question) return this.#answers.get(question)?.(answer);
      if (letter) return this.onTicket(letter);
      // Either this process, which runs the proxies, or the worker has stood still.
      if (now() - heardAt > STALL) checker.addStall(name, heardAt, now());
      heardAt = now();
      this.status = status;
      this.#suffering ??= suffering;
      this.#history.add(name, report);
    });
    this.#closed = closed.then(([code, signal]) => {
      if (this.#suffering !== 'clean exit') this.diedAt = now();
      checker.beginAbsence(name, heardAt);
      checker.corners.addDeath(name, heardAt);
      for (const resolve of this.#answers.values()) resolve(undefined);
      this.#history.close(name);
      if (this.#stopped || /SIGKILL|exit/.test(this.#suffering)) return;
      this.#history.violation('crash', `${name} ended with ${signal ?? `code ${code}`}`);
    });
    child.send({ start: true }, () => {});
    await this.#until(() => this.status, 'to start');
  }

  /** At once, whatever it holds or waits for. */
  kill() {
    return this.#end({ kill: true });
  }

  /** Shuts the app down once its calls have ended. If `cleanly`, it also waits for what `holdAtLeast` has left. */
  close({ cleanly = false } = {}) {
    return this.#end({ close: { cleanly } });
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
    for (const child of [this.#child, this.#next?.child]) child?.kill('SIGKILL');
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

  async #end(message) {
    this.#suffering = undefined;
    this.#child.send(message, () => {});
    await this.#until(() => this.#closed.then(() => true), 'to end');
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
