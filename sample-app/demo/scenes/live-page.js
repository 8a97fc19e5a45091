import { OPERATOR_PASSWORD } from '../shop.js';

const BUYERS_PER_REPLICA = 2;

async function keepBuying(replica) {
  for (;;) await replica.order('busy-teapot');
}

/** Runs until it is interrupted, or a replica fails. */
export async function livePage(shop) {
  const [a, b] = shop.replicas;
  await shop.setStock('busy-teapot', 1e9);
  a.child.send(['north', 'south']);
  b.child.send(['south', 'north']);

  const pageOf = ({ url }) => `${url.replace('//', `//operator:${OPERATOR_PASSWORD}@`)}/locks`;
  console.log(`
Open either replica's page:

  ${pageOf(a)}
  ${pageOf(b)}

  product:busy-teapot                  is busy: buyers queue for it on both replicas
  invoices:export                      has a stuck holder, and the other replica waits
  warehouse:north and warehouse:south  are in a deadlock, until you release one

Ctrl-C stops it all.
`);
  await Promise.all(
    [a, b].flatMap((replica) => Array.from({ length: BUYERS_PER_REPLICA }, () => keepBuying(replica))),
  );
}
