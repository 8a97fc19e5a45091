import fc from 'fast-check';
import { slotOf } from '../../lib/store/key-slot.js';
import { startRedis } from '../../tooling/redis/index.js';
import { sharedServer } from '../support/faults.js';

const node = sharedServer(() => startRedis({ args: ['--cluster-enabled', 'yes'] }));

it('puts a key in the slot that Redis does, whatever its braces', async () => {
  const keys = fc.string({ unit: fc.constantFrom('{', '}', 'a', 'é', '🔒'), minLength: 1, maxLength: 8 });
  const agrees = async (key: string) => slotOf(key) === (await node.admin.cluster('KEYSLOT', key));
  await fc.assert(fc.asyncProperty(keys, agrees), { seed: 1, numRuns: 1000 });
});
