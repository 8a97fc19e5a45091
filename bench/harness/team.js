import { fileURLToPath } from 'node:url';
import { startLineProcess } from '../../tooling/java/line-process.js';

const fromBench = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

export const targetOf = ({ seeds, url }) => (seeds ? { seeds } : { url });

/** One entrant's child processes in one workload, and what was measured on them. */
export class Team {
  workers = [];
  /** Proxies and servers of its own, which stop with it. */
  servers = [];
  samples = {};
  error;

  constructor(workload, entrant, stage) {
    this.workload = workload;
    this.entrant = entrant;
    this.stage = stage;
    /** The server or Cluster that keeps its locks. */
    this.redis = stage.redis;
  }

  get isJava() {
    return this.entrant.contender === 'redisson';
  }

  /** `load` describes the workload, so that a contender can pick its best settings for it. */
  async startWorkers(count, load = {}) {
    const { target, jvms } = this.stage;
    if (this.isJava) this.workers = jvms.lend(count);
    while (this.workers.length < count) {
      this.startNode('worker/main.js', { contender: this.entrant.contender, target, ...load });
    }
    await Promise.all(this.workers.map((worker) => worker.call('ready')));
    return this.workers;
  }

  startNode(script, settings, { profiled = this.entrant.contender === 'ours' } = {}) {
    const flags = ['--expose-gc', '--max-old-space-size=8192'];
    if (profiled && this.stage.profile) {
      const name = `${this.workload.name}.${this.entrant.name}.${this.workers.length}.cpuprofile`;
      flags.push(
        '--cpu-prof',
        `--cpu-prof-dir=${fromBench('../.cache/profiles')}`,
        `--cpu-prof-name=${name}`,
      );
    }
    const argument = JSON.stringify({ ...settings, build: this.entrant.build });
    this.workers.push(startLineProcess(this.stage.node, [...flags, fromBench(script), argument]));
  }

  record(figures) {
    for (const [figure, value] of Object.entries(figures)) {
      (this.samples[figure] ??= []).push(Number(value.toPrecision(6)));
    }
  }

  async stop() {
    if (!this.isJava) await Promise.all(this.workers.map((worker) => worker.stop()));
    // After a failure a JVM may still be busy, so it is not lent again.
    else if (this.error) await this.stage.jvms.stop();
    await Promise.all(this.servers.splice(0).map((server) => server.stop()));
  }
}
