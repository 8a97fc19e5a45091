import { check, heading, say, seconds } from '../report.js';
import { watch } from '../watch.js';

const SKU = 'slow-cooker';
const KEY = `lock:product:${SKU}`;

export async function reEntry(shop) {
  heading('Re-entry: the locked route calls a service method that locks the same key');
  await shop.setStock(SKU, 1);
  const { result, samples } = await watch(shop.replicas[0].order(SKU), async () =>
    Object.entries(await shop.redis.hgetall(KEY)).flat(),
  );
  const changes = samples.filter(({ value }, index) => `${value}` !== `${samples[index - 1]?.value ?? ''}`);

  say(`HGETALL ${KEY}`);
  for (const { time, value } of changes) say(`${seconds(time)}  ${value.join('  ') || '(no such key)'}`);

  const owners = new Set(changes.flatMap(({ value }) => value.slice(0, 1)));
  const counts = changes.map(({ value: [, count = 0] }) => count).join();
  check(
    result.status === 201 && owners.size === 1 && counts === '1,2,1,0',
    "One owner's count goes 1, 2, 1, and then the key is deleted.",
  );
}
