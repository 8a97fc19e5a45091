import { check, heading, say } from '../report.js';

const PERIOD = 2000;

const tickOf = (time) => Math.floor(time / PERIOD);

/** Looks back over the whole ticks since `since`, when both replicas were up. */
export async function cron(shop, since) {
  heading(`Meanwhile, a cron job fired on both replicas every ${PERIOD / 1000} s`);
  const first = tickOf(since) + 1;
  const length = tickOf(Date.now()) - first;
  const runs = (await shop.redis.lrange('shop:stocktakes', 0, -1)).map((row) => JSON.parse(row));
  const ticks = Array.from({ length }, (_, index) => first + index).map((tick) => ({
    clock: new Date(tick * PERIOD).toTimeString().slice(0, 8),
    ran: runs.filter(({ at }) => tickOf(at) === tick).map(({ replica }) => replica),
    skipped: shop.replicas.filter(({ skips }) => skips.map(tickOf).includes(tick)).map(({ name }) => name),
  }));

  const names = (list) => list.join(' and ') || 'none';
  for (const { clock, ran, skipped } of ticks)
    say(`${clock}  ran on ${names(ran)}, skipped on ${names(skipped)}`);
  check(ticks.length > 0 && ticks.every(({ ran }) => ran.length === 1), 'It ran once per tick.');
}
