import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';

export const HOST = '127.0.0.1';

const CLUSTER_BUS_OFFSET = 10_000;
// Below the ephemeral range, so that no outgoing connection takes the port of a server that is restarting.
const FIRST_PORT = 10_000;

/** A free loopback port, whose cluster bus port is free too. */
export async function freePort() {
  for (let attempt = 0; attempt < 100; attempt++) {
    const port = randomInt(FIRST_PORT, FIRST_PORT + CLUSTER_BUS_OFFSET);
    if ((await isFree(port)) && (await isFree(port + CLUSTER_BUS_OFFSET))) return port;
  }
  throw new Error(`Found no free port on ${HOST}.`);
}

function isFree(port) {
  return new Promise((resolve) => {
    const listener = createServer((socket) => socket.destroy());
    listener.once('error', () => resolve(false));
    listener.listen(port, HOST, () => listener.close(() => resolve(true)));
  });
}
