import { jest } from '@jest/globals';
import { fileURLToPath } from 'node:url';
import { startAppProcess } from '../support/app-process.js';
import { uniqueKey } from '../support/async.js';
import { describeWithBinary, sharedServer, startConnected } from '../support/faults.js';
import { withNodeOptions } from '../support/node-options.js';

const STOPPED_CLOCK = fileURLToPath(new URL('stopped-clock.cjs', import.meta.url));
const LEASE = 3000;

const server = sharedServer();

describeWithBinary('a process whose monotonic clock stood still', () => {
  it.each([{ leaseTime: LEASE }, { watchdogTimeout: LEASE }])(
    'does not hold its lock beside a rival, with %j',
    async (lease) => {
      const { host, port } = server;
      const holder = await withNodeOptions(`--require ${JSON.stringify(STOPPED_CLOCK)}`, () =>
        startAppProcess({ redis: { host, port } }),
      );
      const { locks: rival } = await startConnected({ redis: server.url });
      const key = uniqueKey();
      await holder.ask('acquire', key, lease);
      holder.signal('SIGSTOP');
      await rival.acquire(key);
      // Asked first, so that no renewal can have found out.
      const held = holder.ask('isHeld', key);
      holder.signal('SIGCONT');
      expect(await held).toBe(false);
    },
  );
});

it('takes a fake date for no suspension, even one that was set before the library was loaded', async () => {
  jest.useFakeTimers();
  try {
    await jest.isolateModulesAsync(async () => {
      const { real } = await import('../../lib/common/clock.js');
      const before = real.now();
      jest.setSystemTime(Date.now() + 3_600_000);
      expect(real.now() - before).toBeLessThan(60_000);
    });
  } finally {
    jest.useRealTimers();
  }
});
