import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { guardAgainstOrphan } from './orphan-guard.js';
import { until } from './until.js';

// Read from the log, because a PING could be answered by another server that won the port.
const READY = /Ready to accept connections|Sentinel ID is/i;
const LOG_TAIL_LENGTH = 8000;

/** One server's operating-system process and directory, through any number of restarts. */
export class ServerProcess {
  #binary;
  #args;
  #dir = mkdtempSync(join(tmpdir(), 'redis-test-'));
  #guard = guardAgainstOrphan(this.#dir);
  #child;
  #closed;
  #paused = false;

  constructor({ binary, args, files }) {
    this.#binary = binary.includes('/') ? resolve(binary) : binary;
    this.#args = args;
    for (const [name, content] of Object.entries(files)) writeFileSync(join(this.#dir, name), content);
  }

  get pid() {
    return this.#child?.pid;
  }

  get #running() {
    return this.#child?.exitCode === null && this.#child.signalCode === null;
  }

  get responsive() {
    return this.#running && !this.#paused;
  }

  async start({ fromSnapshot = false } = {}) {
    if (this.#running) return;
    // Replication writes this file even with persistence off.
    if (!fromSnapshot) rmSync(join(this.#dir, 'dump.rdb'), { force: true });
    // Detached, so that Ctrl-C leaves the server up while the parent shuts down in good order.
    const child = spawn(this.#binary, this.#args, {
      cwd: this.#dir,
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    this.#child = child;
    this.#paused = false;
    this.#guard.watch(child);

    let log = '';
    let ready = false;
    let closed = false;
    const record = (text) => {
      ready ||= READY.test(log + text);
      log = (log + text).slice(-LOG_TAIL_LENGTH);
    };
    child.stdout.on('data', record);
    child.stderr.on('data', record);
    child.on('error', record);
    this.#closed = new Promise((done) => child.once('close', done)).then(() => (closed = true));

    await until(() => ready || closed, { timeout: 20_000, what: 'Redis to log that it is ready' });
    if (!ready) throw new Error(`Redis did not start:\n${log}`);
  }

  pause() {
    this.#paused = true;
    this.#child.kill('SIGSTOP');
  }

  resume() {
    this.#paused = false;
    this.#child.kill('SIGCONT');
  }

  async kill() {
    // The whole group, because a fork that feeds a replica would outlive the server.
    if (this.#running) process.kill(-this.pid, 'SIGKILL');
    await this.#closed;
  }

  async stop() {
    await this.kill();
    await this.#guard.cleanUp();
  }
}
