import { plot } from '../plot.js';
import { check, heading, say, seconds } from '../report.js';
import { LEASE } from '../shop.js';
import { watch } from '../watch.js';

export async function watchdog(shop) {
  heading(`The watchdog: a long delivery under a lease of ${LEASE / 1000} s`);
  const { result, samples } = await watch(shop.replicas[0].deliver(30), () =>
    shop.redis.pttl('lock:supplier'),
  );
  say(...plot(samples, LEASE));

  const isHeld = ({ value }) => value > 0;
  const hold = samples.slice(samples.findIndex(isHeld), samples.findLastIndex(isHeld) + 1);
  const heldFor = hold.length > 0 ? hold.at(-1).time - hold[0].time : 0;
  const renewals = hold.filter(({ value }, index) => value > hold[index - 1]?.value).length;
  const lowest = Math.min(...hold.map(({ value }) => value));
  say(`Held for ${seconds(heldFor)} and renewed ${renewals} times. The lowest TTL was ${seconds(lowest)}.`);

  check(
    result.status === 201 && heldFor > 2 * LEASE && hold.every(isHeld),
    'The lock outlives two leases without a gap.',
  );
  check(!isHeld(samples.at(-1)), 'It is free as soon as the work ends.');
}
