// Where keys cannot share a script, their scripts still share a write.
import { startCluster, startSlotChecker } from '../../tooling/redis/index.js';
import { uniqueKey } from '../support/async.js';
import { describeWithBinary, sharedServer, startConnected, times } from '../support/faults.js';

/** Counts the calls of a method, on each of the objects. */
function countCalls(objects: any[], method: string) {
  const counter = { calls: 0 };
  for (const object of objects) {
    const original = object[method].bind(object);
    object[method] = (...args) => (counter.calls++, original(...args));
  }
  return counter;
}

describeWithBinary.each([
  ['a Cluster', startCluster],
  ['an address that checks slots', startSlotChecker],
])('%s', (_, startServers) => {
  const servers = sharedServer(startServers);

  async function start() {
    const { locks } = await startConnected({ redis: servers.client({ lazyConnect: true }) });
    // Waits out the pause of a new server, and has each master load the script.
    await Promise.all(times(40, () => locks.withLock(uniqueKey(), () => {})));
    const { connection } = (locks.engine as any).store.link;
    return { locks, nodes: connection.addresses().map((address) => connection.nodeAt(address)) };
  }

  it('gets the scripts of one tick in a few writes, past the client', async () => {
    const { locks, nodes } = await start();
    const writes = countCalls(
      nodes.map(({ stream }) => stream),
      'write',
    );
    const commands = countCalls(nodes, 'sendCommand');
    await Promise.all(times(1000, () => locks.acquire(uniqueKey())));
    expect(writes.calls).toBeLessThan(200);
    expect(commands.calls).toBeLessThan(200);
  });

  it('gives each script of a write its own reply, among errors and keys in any alphabet', async () => {
    const [{ locks }, { locks: rival }] = [await start(), await start()];
    const keys = times(90, (at) => `${at % 2 ? 'ключ🔒' : 'key'}:${uniqueKey()}`);
    const client = servers.client();
    await Promise.all(keys.filter((_, at) => at % 3 === 1).map((key) => rival.acquire(key)));
    await Promise.all(keys.filter((_, at) => at % 3 === 2).map((key) => client.set(`lock:${key}`, 'text')));
    const outcomeOf = (key: string) =>
      locks.tryAcquire(key).then(
        (lock) => (lock ? 'granted' : 'busy'),
        ({ code }) => code,
      );
    expect(await Promise.all(keys.map(outcomeOf))).toEqual(
      keys.map((_, at) => ['granted', 'busy', 'LOCK_USAGE'][at % 3]),
    );
  });
});
