import { Controller } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import {
  ClientProxyFactory,
  EventPattern,
  MessagePattern,
  Payload,
  RpcException,
  Transport,
} from '@nestjs/microservices';
import { interval, lastValueFrom, map, Observable, take, toArray } from 'rxjs';
import { currentLock, DistributedLock, LockDeadlockError } from '../../lib/index.js';
import { freePort } from '../../tooling/redis/index.js';
import { closeAfterTest, recordingLogger } from '../support/apps.js';
import { failure, sleep, until } from '../support/async.js';
import { useRedisApps } from '../support/nest.js';

const world = useRedisApps();

@Controller()
class Handlers {
  count = 0;

  @MessagePattern('fixed')
  @DistributedLock('secret', { waitTime: 0 })
  async fixed() {
    return world.depth('secret');
  }

  @DistributedLock('order:#{0.id}')
  @MessagePattern('pay')
  async pay(@Payload() order: any) {
    if (order.declined) throw new RpcException('declined');
    return world.held();
  }

  @MessagePattern('stream')
  @DistributedLock('stream')
  stream(): Observable<string> {
    return interval(1).pipe(
      take(3),
      map(() => currentLock().key),
    );
  }

  @MessagePattern('request')
  @DistributedLock('order:#{params.id}')
  async request() {}

  @MessagePattern('deadlock')
  deadlock() {
    throw new LockDeadlockError('in a circle', { key: 'secret' });
  }

  @EventPattern('count')
  @DistributedLock('count')
  async increment() {
    const before = this.count;
    await sleep(2);
    this.count = before + 1;
  }
}

const STARTS = {
  async 'a microservice'(tcp) {
    const module = world.rootModule({ controllers: [Handlers] });
    const app = closeAfterTest(
      await NestFactory.createMicroservice(module, { ...tcp, logger: recordingLogger() }),
    );
    await app.listen();
    return app;
  },
  async 'a hybrid app'(tcp) {
    const prepare = (app) => (
      app.connectMicroservice(tcp, { inheritAppConfig: true }),
      app.startAllMicroservices()
    );
    return (await world.serve('express', { controllers: [Handlers] }, { prepare })).app;
  },
};

describe.each(Object.keys(STARTS))('over TCP, in %s', (kind) => {
  let app, client;
  const send = (pattern: string, data = {}) => lastValueFrom(client.send(pattern, data));

  beforeEach(async () => {
    const tcp: any = { transport: Transport.TCP, options: { host: '127.0.0.1', port: await freePort() } };
    app = await STARTS[kind](tcp);
    client = closeAfterTest(ClientProxyFactory.create(tcp) as any);
  });

  test('handlers run under their locks', async () => {
    expect(await send('fixed')).toBe(1);
    expect(await send('pay', { id: 4 })).toEqual(['order:4']);
    expect(await lastValueFrom(client.send('stream', {}).pipe(toArray()))).toEqual([
      'stream',
      'stream',
      'stream',
    ]);
    expect(await world.held()).toEqual([]);
  });

  test('events on one connection take turns', async () => {
    for (let i = 0; i < 10; i++) client.emit('count', {});
    await until(() => app.get(Handlers).count === 10);
  });

  test('lock errors reach the client with a code and no key', async () => {
    await (await world.rival()).acquire('secret');
    const busy = await failure(send('fixed'));
    expect(await failure(send('deadlock'))).toEqual({ ...busy, code: 'LOCK_DEADLOCK' });
    expect(busy).toEqual({
      status: 'error',
      code: 'LOCK_BUSY',
      message: expect.not.stringContaining('secret'),
    });
    expect(await failure(send('pay'))).toMatchObject({ code: 'LOCK_KEY' });
    expect(await failure(send('request'))).toMatchObject({ code: 'LOCK_USAGE' });
  });

  test("the handler's own error is untouched", async () => {
    expect(await failure(send('pay', { id: 4, declined: true }))).toEqual({
      status: 'error',
      message: 'declined',
    });
  });
});
