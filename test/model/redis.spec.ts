import fc from 'fast-check';
import { Hold } from '../../lib/watchdog/hold.js';
import { startRedis } from '../../tooling/redis/index.js';
import { startLocks } from '../support/apps.js';
import { until } from '../support/async.js';
import { History } from './history.js';
import { type Program, programs, runs, TIMEOUT } from './program.js';
import { brokenRules, isIdle } from './rules.js';
import { keysOn } from '../support/faults.js';

let server;
beforeAll(async () => void (server = await startRedis()));
afterAll(() => server.stop());

const predecessors = new Map<string, string>();
const { takeOver } = Hold.prototype;
Hold.prototype.takeOver = function (from, onReleased) {
  predecessors.set(`${this.claim.key} ${this.claim.owner}`, from.claim.owner);
  takeOver.call(this, from, onReleased);
};

async function remove(key: string) {
  const [[, fields]] = await server.admin.multi().hkeys(`lock:${key}`).del(`lock:${key}`).exec();
  return fields.map((field) => field.replace(/:write$/, ''));
}

it.each([false, true].flatMap((scopes) => [false, true].map((patient) => ({ patient, scopes }))))(
  'keeps the rules of ownership among random calls, which wait for ever: $patient, with scopes: $scopes',
  async (kind) => {
    const services = await Promise.all([0, 1].map(() => startLocks({ redis: server.url })));
    const check = async (program: Program) => {
      await server.admin.flushall();
      const history = new History({ services, remove, predecessors });
      await history.run(program);
      await until(() => services.every(isIdle));
      expect(brokenRules(history)).toEqual([]);
      // Token counters stay, and so do the leases of reads whose lock was removed, until they expire.
      // Reports and notices follow the locks by a moment.
      const outlives = (key) =>
        key.startsWith('redisson_lock_reports:') ||
        key.includes('_token:') ||
        (key.includes(':rwlock_timeout:') && history.anyRemoved(key['{lock:'.length]));
      expect((await keysOn(server)).filter((key) => !outlives(key))).toEqual([]);
    };
    // Real time does not repeat, so a failure cannot be shrunk.
    await fc.assert(fc.asyncProperty(programs(kind), check), { ...runs(20), endOnFailure: true });
  },
  TIMEOUT,
);
