import { check, heading, say } from '../report.js';

const UNITS = 10;
const BUYERS = 40;

async function rush(shop, sku, pathPrefix) {
  await shop.setStock(sku, UNITS);
  const answers = await Promise.all(
    Array.from({ length: BUYERS }, (_, buyer) =>
      shop.replicas[buyer % shop.replicas.length].order(sku, pathPrefix),
    ),
  );
  const count = (status) => answers.filter((answer) => answer.status === status).length;
  return { sold: count(201), refused: count(422), left: await shop.stockOf(sku) };
}

const describe = ({ sold, refused, left }) => `${sold} sold, ${refused} refused, ${left} in stock`;

export async function overselling(shop) {
  heading(`${BUYERS} buyers at once, on both replicas, for ${UNITS} units`);
  const unlocked = await rush(shop, 'kettle', '/unlocked');
  say(`Without the lock:       ${describe(unlocked)}`);
  const locked = await rush(shop, 'teapot', '');
  say(`With @DistributedLock:  ${describe(locked)}`);

  check(unlocked.sold > UNITS, 'The unlocked route oversells.');
  check(
    locked.sold === UNITS && locked.refused === BUYERS - UNITS && locked.left === 0,
    'The locked route sells exactly what there is.',
  );
}
