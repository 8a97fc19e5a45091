import { Injectable } from '@nestjs/common';
import { filter, lastValueFrom, tap, toArray } from 'rxjs';
import { DistributedLock } from '../../lib/index.js';
import { until } from '../support/async.js';
import { errorsIn, useRedisApps } from '../support/nest.js';

const world = useRedisApps();

@Injectable()
class Jobs {
  @DistributedLock('job:#{0}', { onBusy: 'skip' })
  async run(_id: number) {
    return 'ran';
  }
}

test("a decorator's events carry the key and the template, and the stream completes at shutdown", async () => {
  const { app, locks } = await world.boot({ providers: [Jobs] });
  const events = lastValueFrom(locks.events$.pipe(toArray()));
  await app.get(Jobs).run(1);
  await (await world.rival()).acquire('job:2');
  await app.get(Jobs).run(2);
  await app.close();
  expect(await events).toMatchObject([
    { type: 'acquired', key: 'job:1', name: 'job:#{0}', waitTime: expect.any(Number) },
    { type: 'released', key: 'job:1', name: 'job:#{0}', holdTime: expect.any(Number) },
    { type: 'skipped', key: 'job:2', name: 'job:#{0}' },
  ]);
});

const fail = () => {
  throw new Error('listener broke');
};

test.each([
  ['a function', (events) => events.subscribe(fail)],
  ['an async function', (events) => events.subscribe(async () => fail())],
  ['an observer', (events) => events.subscribe({ next: fail })],
  ['a function after pipe', (events) => events.pipe(filter(Boolean)).subscribe(fail)],
  ['an operator', (events) => events.pipe(tap(fail)).subscribe()],
])('%s that throws is logged, and harms neither the lock nor other listeners', async (_, listen) => {
  const { app, locks, logs } = await world.boot({ providers: [Jobs] });
  const heard: string[] = [];
  listen(locks.events$);
  locks.events$.subscribe(({ type }) => heard.push(type));
  expect(await app.get(Jobs).run(1)).toBe('ran');
  expect(await until(() => errorsIn(logs)[0])).toContain('listener broke');
  expect(heard).toEqual(['acquired', 'released']);
  expect(await world.held()).toEqual([]);
});
