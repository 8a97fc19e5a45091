// A master that has been replaced may go on answering, and a connection may outlive it.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { startRedis, startReplica } from '../../tooling/redis/index.js';
import { closeAfterTest } from '../support/apps.js';
import { aborted, failure, track, until } from '../support/async.js';
import { cutLink } from '../support/failovers.js';
import { describeWithBinary, stopAfterTest } from '../support/faults.js';
import {
  changeIdentity,
  ROSTER,
  skipPause,
  startMember,
  startOnServer,
  untilGranting,
  untilState,
} from './support.js';

/** One address whose connections stay open while their requests go to another server. */
async function startSwitch(first) {
  let target = first;
  const sockets = new Set<Socket>();
  const endpoint = createServer({ noDelay: true }, (client) => {
    const links = new Map<unknown, Socket>();
    sockets.add(client.on('error', () => {}).on('close', () => links.forEach((link) => link.destroy())));
    client.on('data', (request) => {
      if (!links.has(target)) {
        const link = connect({ host: target.host, port: target.port, noDelay: true });
        links.set(
          target,
          link.on('error', () => {}),
        );
        link.pipe(client);
      }
      links.get(target)!.write(request);
    });
  }).listen(0, first.host);
  await once(endpoint, 'listening');
  closeAfterTest({
    async close() {
      endpoint.close();
      for (const socket of sockets) socket.destroy();
    },
  });
  return {
    url: `redis://${first.host}:${(endpoint.address() as AddressInfo).port}`,
    to: (next) => (target = next),
  };
}

async function startBeforeFailover() {
  const master = await stopAfterTest(startRedis());
  const replica = await stopAfterTest(startReplica(master));
  const address = await startSwitch(master);
  const { locks } = await startMember(address.url, [master], { safeFailover: '10m', storeTimeout: 1000 });
  await cutLink(replica, master);
  return { master, replica, address, locks };
}

describeWithBinary('a process', () => {
  it('is granted nothing on a new master through a connection that has outlived the old', async () => {
    const { replica, address, locks } = await startBeforeFailover();
    const lock = await locks.acquire('held');
    await replica.admin.replicaof('NO', 'ONE');
    address.to(replica);
    expect((await failure(locks.acquire('new', { waitTime: 300 }))).message).toContain('safeFailover');
    await until(() => replica.admin.hexists('lock:held', lock.owner));
    expect(await replica.admin.exists('lock:new')).toBe(0);
  });

  it('does not go back to a master that it has left', async () => {
    const { master, replica, address, locks } = await startBeforeFailover();
    await replica.admin.replicaof('NO', 'ONE');
    address.to(replica);
    await Promise.all([untilState(replica, 'young').then(() => skipPause([replica])), untilGranting(locks)]);
    address.to(master);
    expect((await failure(locks.tryAcquire('a'))).code).toBe('LOCK_UNAVAILABLE');
    expect(await master.admin.exists('lock:a')).toBe(0);
    // It has stayed with the new one, and so has nothing to wait out there.
    address.to(replica);
    await locks.withLock('a', () => {});
  });

  it('goes back to its master at once from a server that it had strayed to', async () => {
    const { master, address, locks } = await startBeforeFailover();
    const stranger = await stopAfterTest(startRedis());
    const lock = await locks.acquire('a');
    address.to(stranger);
    await until(() => stranger.admin.exists('lock:a'));
    address.to(master);
    await lock.release();
    await until(async () => !(await master.admin.exists('lock:a')));
  });

  it('takes no lock at first on an open master that does not follow on its own', async () => {
    const { address, locks } = await startBeforeFailover();
    const stranger = await stopAfterTest(startRedis());
    await startMember(stranger.url, [stranger], { safeFailover: '10m' });
    address.to(stranger);
    await until(
      async () => (await stranger.admin.hkeys(ROSTER)).filter((field) => field[0] === '@').length === 2,
    );
    await until(async () => /paused grants .* in doubt/.test((await failure(locks.tryAcquire('a'))).message));
    await locks.engine.operations.probe(locks.engine.newOwner(), locks.engine.settings.storeTimeout);
  });

  it('checks in over the socket that its locks use, also behind what may be a proxy', async () => {
    const server = await stopAfterTest(startRedis());
    const { locks } = await startMember(server.url, [server], { batchAcrossKeys: false });
    const monitor = await server.admin.monitor();
    const sources = { lock: new Set(), roster: new Set() };
    monitor.on('monitor', (_, args: string[], source: string) => {
      if (source !== 'lua' && args[3] === ROSTER) sources.roster.add(source);
      if (source !== 'lua' && args[3] === 'lock:a') sources.lock.add(source);
    });
    await locks.withLock('a', () => {});
    await until(() => sources.lock.size > 0 && sources.roster.size > 0).finally(() => monitor.disconnect());
    expect(sources.roster).toEqual(sources.lock);
  });

  it('does not believe in a grant that arrives after its membership has lapsed', async () => {
    const { server, proxy, holder } = await startOnServer({ safeFailover: 1500, storeTimeout: '1m' });
    const witness = await holder.acquire('witness');
    proxy.delayReplies(2500);
    const asking = track(holder.acquire('a'));
    await until(() => server.admin.exists('lock:a'));
    await server.admin.del('lock:a');
    await aborted(witness.signal);
    proxy.restore();
    const lock = await asking;
    expect(await server.admin.hexists('lock:a', lock.owner)).toBe(1);
  });

  it('keeps every key of a resume that a failover has cut in two', async () => {
    const { server, proxy, holder } = await startOnServer({ safeFailover: '10m', storeTimeout: '1m' });
    const ticket = await (await holder.acquire(['a', 'b'])).detach('1m');
    const before = await server.admin.dumpBuffer('lock:a');
    const second = proxy.holdNextRequest((request) => request.includes('lock:b'));
    const resuming = holder.resume(ticket);
    await second;
    await changeIdentity(server).restore('lock:a', 60_000, before, 'REPLACE').exec();
    proxy.reset();
    await untilState(server, 'young');
    await skipPause([server]);
    const { owner } = await resuming;
    expect([await server.admin.hkeys('lock:a'), await server.admin.hkeys('lock:b')]).toEqual([
      [owner],
      [owner],
    ]);
  });
});
