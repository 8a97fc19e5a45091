import { setTimeout as sleep } from 'node:timers/promises';
import { check, heading, say, seconds } from '../report.js';
import { LEASE } from '../shop.js';

// For the waiter's wake-up and this script's polling, on a busy machine.
const SLACK = 1000;

export async function crash(shop) {
  heading('A crash: the holder is killed in the middle of a delivery');
  const victim = await shop.nextHolderOf('shipping');
  const survivor = shop.replicas.find((replica) => replica !== victim);
  const cutShort = victim.deliver(100).catch(() => {});
  await shop.nextHolderOf('supplier');
  const waiting = survivor.deliver(4).catch((error) => ({ status: error.message }));
  await sleep(500);
  say(`${victim.name} holds lock:supplier and leads the shipping. ${survivor.name} waits for both.`);

  await victim.stop('SIGKILL');
  const killedAt = performance.now();
  const passOver = async (key) => {
    const ttl = await shop.redis.pttl(`lock:${key}`);
    const holder = await shop.nextHolderOf(key, victim);
    const took = performance.now() - killedAt;
    say(`lock:${key} had ${seconds(ttl)} left, and passed to ${holder.name} after ${seconds(took)}.`);
    return holder === survivor && ttl > 0 && took >= ttl - 10 && took < LEASE + SLACK;
  };
  say(`kill -9 ${victim.child.pid}`);
  const [lockPassed, leadPassed] = await Promise.all([passOver('supplier'), passOver('shipping')]);
  await cutShort;

  check(lockPassed, 'The lock passes on when its lease runs out, and no sooner.');
  check((await waiting).status === 201, `The delivery that waited on ${survivor.name} is booked.`);
  check(leadPassed, `${survivor.name} is the new leader.`);
}
