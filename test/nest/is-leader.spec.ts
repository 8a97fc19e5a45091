import { Injectable } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { type Lock, LockKeyError, LockService, WhileLeader } from '../../lib/index.js';
import { DistributedLockTestingModule, LockTestKit } from '../../lib/addons/testing/index.js';
import { closeAfterTest, recordingLogger } from '../support/apps.js';
import { aborted, gate, until } from '../support/async.js';
import { useRedisApps } from '../support/nest.js';

const world = useRedisApps();

function relay(work: (lock: Lock) => Promise<unknown> = (lock) => aborted(lock.signal), key = 'relay') {
  @Injectable()
  class Relay {
    @WhileLeader(key)
    lead(lock: Lock) {
      return work(lock);
    }
  }
  return { providers: [Relay] };
}

test('is true on the leader alone, and false from the start of its shutdown', async () => {
  const stopped = gate();
  const [first, second] = [relay(() => stopped.opened), relay()];
  const leader = await world.boot(first, { shutdownTimeout: '30s' });
  await until(() => leader.locks.isLeader('relay'));
  const follower = await world.boot(second);
  expect([follower.locks.isLeader('relay'), leader.locks.isLeader('other')]).toEqual([false, false]);

  const closed = leader.app.close();
  await until(() => !leader.locks.isLeader('relay'));
  expect([await world.held(), follower.locks.isLeader('relay')]).toEqual([['relay'], false]);
  stopped.open();
  await closed;
  await until(() => follower.locks.isLeader('relay'));
});

test('is false straight after a pause that outlasts the lease, before any timer has fired', async () => {
  const { locks } = await world.boot(relay(), { watchdogTimeout: 600 });
  while (!locks.isLeader('relay')) await new Promise(setImmediate);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 650);
  expect(locks.isLeader('relay')).toBe(false);
});

test('is true inside the method, and false once that has ended', async () => {
  const [booted, answer] = [gate<LockService>(), gate<boolean>()];
  const { locks } = await world.boot(relay(async () => answer.open((await booted.opened).isLeader('relay'))));
  booted.open(locks);
  expect(await answer.opened).toBe(true);
  await until(() => !locks.isLeader('relay'));
});

test('is false for a plain lock, and refuses what is no key', async () => {
  const { locks } = await world.boot({});
  expect(await locks.withLock('relay', () => locks.isLeader('relay'))).toBe(false);
  expect(() => locks.isLeader(undefined as never)).toThrow(LockKeyError);
});

test('in the test kit, takes any spelling of an id, and is false at a loss though the method runs on', async () => {
  const key = 'relay:6F9619FF-8B86-D011-B42D-00C04FC964FF';
  const app = await Test.createTestingModule({
    imports: [DistributedLockTestingModule.forRoot()],
    ...relay(() => gate().opened, key),
  })
    .setLogger(recordingLogger())
    .compile();
  await closeAfterTest(app).init();
  const kit = app.get(LockTestKit);
  await until(() => kit.locks.isLeader(key));
  expect([kit.locks.isLeader(key.toLowerCase()), kit.replica().isLeader(key)]).toEqual([true, false]);
  kit.lose(key);
  expect(kit.locks.isLeader(key)).toBe(false);
});
