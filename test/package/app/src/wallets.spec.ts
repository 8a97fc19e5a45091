import { Test } from '@nestjs/testing';
import { LockBusyError, LockService } from 'nestjs-distributed-lock';
import { DistributedLockTestingModule, LockTestKit } from 'nestjs-distributed-lock/testing';
import { AppModule, Wallets } from './app.module.js';

it('re-enters, and outlasts a block, on Redis', async () => {
  const app = await Test.createTestingModule({ imports: [AppModule] }).compile();
  await app.init();
  const depth = await app.get(LockService).withLock('wallet:a', () => app.get(Wallets).depth('a'));
  const held = await app.get(Wallets).audit();
  await app.close();
  expect([depth, held]).toEqual([2, true]);
});

it('lets the testing module stand in for the real one', async () => {
  const app = await Test.createTestingModule({
    imports: [AppModule, DistributedLockTestingModule.forRoot({ waitTime: 0 })],
  }).compile();
  await app.init();
  const free = app.get(LockTestKit).makeBusy('wallet:a');
  await expect(app.get(Wallets).credit('a')).rejects.toBeInstanceOf(LockBusyError);
  free();
  await expect(app.get(Wallets).credit('a')).resolves.toBe(1);
  await app.close();
});

it('locks an instance made with new', async () => {
  const kit = new LockTestKit();
  await kit.attach(new Wallets(kit.locks)).credit('a');
  expect(kit.taken).toEqual(['wallet:a']);
});
