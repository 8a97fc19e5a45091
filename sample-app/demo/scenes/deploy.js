import { until } from '../../../tooling/redis/index.js';
import { check, heading, say, seconds } from '../report.js';

async function shipperOfAnOrder(shop, replica) {
  await shop.setStock('mug', 1);
  const { body } = await replica.order('mug');
  const row = await until(() => shop.redis.hget('shop:shipped', body.id), {
    what: 'the order to be shipped',
  });
  const { shippedBy } = JSON.parse(row);
  say(`An order placed on ${replica.name} is shipped by ${shippedBy}.`);
  return shippedBy;
}

export async function deploy(shop) {
  heading('A deploy: a new replica starts, and the leader shuts down');
  const leader = await shop.nextHolderOf('shipping');
  const newcomer = await shop.startReplica('C');
  const shipperBefore = await shipperOfAnOrder(shop, newcomer);

  const stoppedAt = performance.now();
  const stopped = leader.stop('SIGTERM');
  const successor = await shop.nextHolderOf('shipping', leader);
  const took = performance.now() - stoppedAt;
  say(`SIGTERM to ${leader.name}: ${successor.name} leads after ${seconds(took)}.`);
  const shipperAfter = await shipperOfAnOrder(shop, newcomer);
  await stopped;

  check(took < 1000, 'A leader that shuts down hands over within a second.');
  check(shipperBefore === leader.name && shipperAfter === newcomer.name, 'Only the leader ships.');
}
