// Where keys cannot share a script, their scripts still share a write.
import { jest } from '@jest/globals';
import { Cluster } from 'ioredis';
import { slotOf } from '../../lib/store/key-slot.js';
import { startCluster, startRedis, startSlotChecker } from '../../tooling/redis/index.js';
import { uniqueKey, until } from '../support/async.js';
import { describeWithBinary, sharedServer, startConnected, stopAfterTest, times } from '../support/faults.js';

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

describeWithBinary('a lone master that has given a slot to a new one', () => {
  afterEach(() => jest.restoreAllMocks());

  /** Has each line that arrives read in a turn of the event loop of its own. */
  function readLineByLine(stream) {
    const push = stream.push.bind(stream);
    let last = Promise.resolve();
    stream.push = (chunk: Buffer | null) => {
      for (const line of chunk?.toString().split(/(?<=\n)/) ?? [null])
        last = last.then(() => new Promise(setImmediate)).then(() => push(line));
      return true;
    };
  }

  it("leaves no redirected script in the queue of the Cluster's client, while that connects", async () => {
    const [first] = (await stopAfterTest(startCluster({ masters: 1 }))).nodes;
    const { locks } = await startConnected({ redis: first.url, safeFailover: false });
    const second = await stopAfterTest(startRedis({ args: ['--cluster-enabled', 'yes'] }));
    const id = await second.admin.cluster('MYID');
    await first.admin.cluster('MEET', second.host, second.port);
    await until(async () => (await second.admin.cluster('INFO')).includes('cluster_state:ok'));
    await until(async () => (await first.admin.cluster('NODES')).includes(id));
    const slot = slotOf('moved');
    await second.admin.cluster('SETSLOT', slot, 'IMPORTING', await first.admin.cluster('MYID'));
    for (const { admin } of [second, first]) await admin.cluster('SETSLOT', slot, 'NODE', id);

    readLineByLine((locks.engine as any).store.link.connection.client.stream);
    const queued: string[] = [];
    const { sendCommand } = Cluster.prototype;
    jest.spyOn(Cluster.prototype, 'sendCommand').mockImplementation(function (this: Cluster, ...args) {
      if (this.status !== 'ready' && args[0].name === 'evalsha') queued.push(args[0].name);
      return sendCommand.apply(this, args);
    });
    await Promise.all(times(3, (at) => locks.acquire(`{moved}:${at}`)));
    expect([queued, await second.admin.keys('lock:*').then(({ length }) => length)]).toEqual([[], 3]);
  });
});
