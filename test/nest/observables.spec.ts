import { Injectable } from '@nestjs/common';
import {
  defer,
  firstValueFrom,
  lastValueFrom,
  NEVER,
  Observable,
  of,
  range,
  retry,
  Subject,
  take,
  throwError,
  toArray,
} from 'rxjs';
import { currentLock, DistributedLock, LockBusyError } from '../../lib/index.js';
import { failure, gate, until } from '../support/async.js';
import { useRedisApps } from '../support/nest.js';

const world = useRedisApps();

@Injectable()
class Feed {
  @DistributedLock('feed')
  watch(source: () => Observable<any>): Observable<any> {
    return source();
  }

  @DistributedLock('feed', { onBusy: 'skip' })
  skipping(): Observable<string> {
    return of('ran');
  }

  @DistributedLock('feed')
  inferred(source: Observable<unknown>) {
    return source;
  }

  @DistributedLock('feed')
  async promised(source: Observable<unknown>): Promise<Observable<unknown>> {
    return source;
  }
}

async function bootFeed(options?) {
  const { app, locks } = await world.boot({ providers: [Feed] }, options);
  return { feed: app.get(Feed), locks };
}

const free = () => until(async () => (await world.held()).length === 0);

test('is locked from subscribe until it completes', async () => {
  const { feed } = await bootFeed();
  const source = new Subject();
  const stream = feed.watch(() => source);
  expect(await world.held()).toEqual([]);
  const values = lastValueFrom(stream.pipe(toArray()));
  await until(() => source.observed);
  source.next(1);
  expect(await world.held()).toEqual(['feed']);
  source.next(2);
  source.complete();
  expect(await values).toEqual([1, 2]);
  expect(await world.held()).toEqual([]);
});

test('each subscription takes the lock anew, and an error passes through', async () => {
  const { feed } = await bootFeed({ waitTime: 0 });
  const owners = new Set();
  const own = new Error('broken');
  const stream = feed.watch(() => (owners.add(currentLock().owner), throwError(() => own)));
  expect(await failure(lastValueFrom(stream.pipe(retry(2))))).toBe(own);
  expect(owners.size).toBe(3);
  expect(await world.held()).toEqual([]);
});

test('unsubscribing aborts the signal, tears down, and then releases', async () => {
  const { feed } = await bootFeed();
  const steps: string[] = [];
  const started = gate();
  const source = new Observable(() => {
    currentLock().signal.addEventListener('abort', () => steps.push('abort'));
    const lock = currentLock();
    started.open();
    return () => steps.push(`teardown, held: ${lock.held}`);
  });
  const subscription = feed.watch(() => source).subscribe();
  await started.opened;
  subscription.unsubscribe();
  await free();
  expect(steps).toEqual(['abort', 'teardown, held: true']);
});

test('an endless synchronous source can be stopped', async () => {
  const { feed } = await bootFeed();
  expect(await lastValueFrom(feed.watch(() => range(0, Infinity)).pipe(take(3)))).toBe(2);
  await free();
});

test('unsubscribing during the wait runs nothing', async () => {
  const { feed, locks } = await bootFeed();
  const rival = await (await world.rival()).acquire('feed');
  let ran = false;
  feed
    .watch(() => ((ran = true), NEVER))
    .subscribe()
    .unsubscribe();
  await rival.release();
  await locks.withLock('feed', () => {});
  expect(ran).toBe(false);
});

test('a loss ends the stream with LockLostError', async () => {
  const { feed, locks } = await bootFeed();
  const source = new Subject();
  const ended = failure(lastValueFrom(feed.watch(() => source)));
  await until(() => source.observed);
  await locks.forceRelease('feed');
  expect(await ended).toMatchObject({ code: 'LOCK_LOST', reason: 'removed' });
  expect(source.observed).toBe(false);
});

test('a hold that Redis still keeps after a loss stays until the work has answered', async () => {
  const { feed, locks } = await bootFeed();
  const source = new Subject();
  const ended = failure(lastValueFrom(feed.watch(() => source)));
  await until(() => source.observed);
  locks.engine.holds.first('feed')!.interrupt('removed');
  expect([(await ended).code, await world.held()]).toEqual(['LOCK_LOST', ['feed']]);
  source.next(1);
  await free();
});

test('the source re-enters the lock, and the subscriber does not', async () => {
  const { feed, locks } = await bootFeed();
  expect(
    await lastValueFrom(feed.watch(() => defer(() => locks.withLock('feed', () => world.depth('feed'))))),
  ).toBe(2);

  const attempt = gate<unknown>();
  const subscription = feed
    .watch(() => new Observable((subscriber) => subscriber.next(1)))
    .subscribe(() => attempt.open(locks.tryAcquire('feed')));
  expect(await attempt.opened).toBeNull();
  subscription.unsubscribe();
});

test('a busy lock is an error of the stream, or an empty stream when skipped', async () => {
  const { feed } = await bootFeed({ waitTime: 0 });
  await (await world.rival()).acquire('feed');
  await expect(firstValueFrom(feed.watch(() => of(1)))).rejects.toThrow(LockBusyError);
  expect(await lastValueFrom(feed.skipping().pipe(toArray()))).toEqual([]);
});

test.each(['inferred', 'promised'])('an Observable whose type is %s is never subscribed', async (method) => {
  const { feed } = await bootFeed();
  let subscribed = false;
  const source = new Observable(() => void (subscribed = true));
  await expect(feed[method](source)).rejects.toThrow(/Declare it as `\(\): Observable<T>`/);
  expect(subscribed).toBe(false);
});
