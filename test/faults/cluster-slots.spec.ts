// A healthy Cluster: which slot things are in, and slots that move.
import { startCluster } from '../../tooling/redis/index.js';
import { MODES } from '../contract/backends.js';
import { sleep, track, uniqueKey, until } from '../support/async.js';
import {
  channelsOf,
  describeWithBinary,
  sharedServer,
  startConnected,
  times,
  untilListening,
} from '../support/faults.js';

describeWithBinary('a Cluster', () => {
  const cluster = sharedServer(startCluster);
  const start = async (settings = {}) =>
    (await startConnected({ redis: cluster.client({ lazyConnect: true }), ...settings })).locks;
  const startPair = (settings = {}) => Promise.all([start(settings), start(settings)]);
  const keysOf = async (key: string) =>
    (await Promise.all(cluster.nodes.map(({ admin }) => admin.keys(`*${key}*`)))).flat();

  it.each(['', 'lock:', '{app}:'])('takes keys with odd braces under the prefix "%s"', async (keyPrefix) => {
    const [locks, rival] = await startPair({ keyPrefix, fencing: true });
    const odd = [
      '{',
      '}',
      '{}',
      '}{',
      'a{b',
      'a}b',
      'a{}b',
      '{}{a}',
      '}a{b}',
      '{{a}}',
      '{a}{b}',
      '{é}',
      'é}',
    ];
    for (const { hold, rival: inTheWay } of MODES) {
      const takeTurns = async (key: string) => {
        const lock = await locks.acquire(key, hold);
        expect(await rival.tryAcquire(key, inTheWay)).toBeNull();
        const waiting = rival.acquire(key, inTheWay);
        await lock.release();
        expect((await waiting).held).toBe(true);
        expect(await locks.forceRelease(key)).toBe(true);
      };
      await Promise.all(odd.map(takeTurns));
    }
  });

  it('announces a release on the master of the key, by sharded pub/sub where there is such', async () => {
    const [locks, rival] = await startPair();
    const lock = await locks.acquire(uniqueKey());
    const master = await cluster.masterOf(`lock:${lock.key}`);
    const waiting = rival.acquire(lock.key);
    await untilListening(master, lock.key);
    const [hasShards] = await master.admin.command('INFO', 'spublish');
    const channel = `redisson_lock__channel:{lock:${lock.key}}`;
    expect(await master.admin.call('PUBSUB', hasShards ? 'SHARDCHANNELS' : 'CHANNELS')).toContain(channel);

    const listener = master.client();
    const heard = new Promise((resolve) =>
      listener.on(hasShards ? 'smessage' : 'message', (...message) => resolve(message)),
    );
    await listener.call(hasShards ? 'ssubscribe' : 'subscribe', channel);
    await lock.release();
    expect(await heard).toEqual([channel, '0']);
    await waiting;
  });

  describe.each([undefined, true])('with fencing: %s', (fencing) => {
    it.each(MODES)(
      'a $mode holder and its waiter move with their slot',
      async ({ hold, rival: inTheWay }) => {
        const [locks, rival] = await startPair({ watchdogTimeout: '3s', fencing });
        const lock = await locks.acquire(uniqueKey(), hold);
        const name = `lock:${lock.key}`;
        const waiting = track(rival.acquire(lock.key, inTheWay));
        const source = await cluster.masterOf(name);
        await untilListening(source, lock.key);

        const target = await cluster.migrateSlot(name, { during: () => lock.extend('4s') });
        await untilListening(target, lock.key);
        await until(async () => (await channelsOf(source, lock.key)).length === 0);
        expect(waiting.settled).toBe(false);
        await lock.release();
        const next = await waiting;
        if (lock.fencingToken) expect(next.fencingToken).toBeGreaterThan(lock.fencingToken);
        await next.release();
        expect((await keysOf(lock.key)).filter((key) => !key.includes('token'))).toEqual([]);
      },
    );
  });

  it('keeps every mode exclusive while a slot moves under contention', async () => {
    const services = await startPair({ fencing: true, waitTime: '40s', watchdogTimeout: '6s' });
    const tag = `{${uniqueKey()}}`;
    let running = true;
    const contend = async ({ mode, hold, rival }) => {
      let inside = 0;
      let grants = 0;
      const work = async () => {
        expect(++inside).toBe(1);
        await sleep(2);
        inside--;
        grants++;
      };
      await Promise.all(
        services.map(async (locks, index) => {
          while (running) await locks.withLock(`${tag}:${mode}`, work, index ? rival : hold);
        }),
      );
      return grants;
    };
    const contending = track(Promise.all(MODES.map(contend)));
    try {
      for (let move = 0; move < 3; move++) await cluster.migrateSlot(tag, { during: () => sleep(200) });
    } finally {
      running = false;
    }
    for (const grants of await contending) expect(grants).toBeGreaterThan(1);
    await until(async () => (await keysOf(tag)).every((key) => key.includes('token')));
  });

  it('renews locks of one slot while only some of them have moved', async () => {
    const locks = await start({ watchdogTimeout: '2s' });
    const tag = `{${uniqueKey()}}`;
    const held = await Promise.all(
      MODES.flatMap(({ mode, hold }) => times(3, (n) => locks.acquire(`${tag}:${mode}:${n}`, hold))),
    );
    const source = await cluster.masterOf(tag);
    const during = async (stage, target) => {
      if (stage === 'after') return;
      const firsts = (await source.admin.keys(`*${tag}:*`)).filter((key) => /}:[a-z]+:0/.test(key));
      await source.admin.call('MIGRATE', target.host, target.port, '', 0, 5000, 'KEYS', ...firsts);
      await sleep(2500);
    };
    await cluster.migrateSlot(tag, { during });
    expect(held.filter((lock) => !lock.held).map(({ key }) => key)).toEqual([]);
    await Promise.all(held.map((lock) => lock.release()));
  });
});
