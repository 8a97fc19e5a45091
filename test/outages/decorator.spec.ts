import { Controller, Get, Injectable, Param, ParseIntPipe, UseInterceptors } from '@nestjs/common';
import { defer, lastValueFrom, map, Observable, of, toArray } from 'rxjs';
import { currentLock, DistributedLock, LockBusyError, LockUnavailableError } from '../../lib/index.js';
import { LockTestKit } from '../../lib/addons/testing/index.js';
import { freePort } from '../../tooling/redis/index.js';
import { closeAfterTest } from '../support/apps.js';
import { PLATFORMS, useRedisApps } from '../support/nest.js';

const world = useRedisApps();

@Injectable()
class Reports {
  cached = 'cached';
  locking = true;

  @DistributedLock('report:#{0}', {
    waitTime: 0,
    onBusy(this: Reports, error, id) {
      if (id === 'broken') throw new Error('no cache');
      return `${this.cached} ${id} ${error.code}`;
    },
  })
  async build(id: string, inner?: () => Promise<string>) {
    return inner?.() ?? `fresh ${id}`;
  }

  @DistributedLock('user:#{0}', {
    when(this: Reports, id) {
      return this.locking && id !== undefined;
    },
  })
  async visit(_id?: string) {
    return world.held();
  }

  @DistributedLock('k', { when: (answer) => answer as boolean })
  async ask(_answer: unknown) {}

  @DistributedLock('report:#{0}', { waitTime: 0, when: (id) => id !== 'free', onBusy: () => of('a', 'b') })
  watch(id: string): Observable<string> {
    return of(id);
  }

  @DistributedLock('k', { onUnavailable: 'run' })
  async warm() {
    return currentLock().held;
  }

  @DistributedLock('k', { onUnavailable: 'run' })
  warmLater(): Observable<boolean> {
    return defer(async () => currentLock().held);
  }
}

const boot = async () => (await world.boot({ providers: [Reports] })).app.get(Reports);
const valuesOf = <T>(source: Observable<T>) => lastValueFrom(source.pipe(toArray()));

describe('onBusy as a function', () => {
  it('stands in for the method, with its instance and arguments', async () => {
    const reports = await boot();
    expect(await reports.build('7')).toBe('fresh 7');
    await (await world.rival()).acquire(['report:7', 'report:broken']);
    expect(await reports.build('7')).toBe('cached 7 LOCK_BUSY');
    await expect(reports.build('broken')).rejects.toThrow('no cache');
    expect(await valuesOf(reports.watch('7'))).toEqual(['a', 'b']);
  });

  it('is not for a busy lock inside the method, nor for an outage', async () => {
    const kit = closeAfterTest(new LockTestKit({ waitTime: 0 }));
    const reports = kit.attach(new Reports());
    kit.makeBusy('other');
    await expect(reports.build('7', () => kit.locks.withLock('other', () => ''))).rejects.toThrow(
      LockBusyError,
    );
    kit.makeUnavailable();
    await expect(reports.build('7')).rejects.toThrow(LockUnavailableError);
  });
});

describe('when', () => {
  it('runs the method with no lock and no key if it is false', async () => {
    const reports = await boot();
    expect(await reports.visit('7')).toEqual(['user:7']);
    expect(await reports.visit()).toEqual([]);
    reports.locking = false;
    expect(await reports.visit('7')).toEqual([]);
    await (await world.rival()).acquire('report:free');
    expect(await valuesOf(reports.watch('free'))).toEqual(['free']);
  });

  it('must be a function that gives true or false', async () => {
    const reports = await boot();
    await expect(reports.ask(undefined)).rejects.toThrow(
      /Reports\.ask must return true or false; got undefined/,
    );
    await expect(reports.ask(Promise.reject(new Error('late')))).rejects.toThrow(/got a promise/);
    const decorate = () => DistributedLock('k', { when: false as never })({}, 'm', { value: async () => {} });
    expect(decorate).toThrow(/when must be a function/);
  });
});

it("lets a method's fallback for an outage be tested with the kit", async () => {
  const kit = closeAfterTest(new LockTestKit());
  const reports = kit.attach(new Reports());
  expect(await reports.warm()).toBe(true);
  kit.makeUnavailable();
  expect(await reports.warm()).toBe(false);
  expect(await valuesOf(reports.warmLater())).toEqual([false]);
});

describe.each(PLATFORMS)('a route on %s', (platform) => {
  const noteLocks = {
    intercept: async (_, next) => {
      const around = await world.held();
      return next.handle().pipe(map((value) => ({ value, around })));
    },
  };

  @Controller()
  class Pages {
    cached = 'cached';

    @Get('page/:id')
    @DistributedLock('page:#{params.id}', {
      waitTime: 0,
      onBusy(this: Pages, _, id) {
        return `${this.cached} ${id + 1}`;
      },
    })
    async page(@Param('id', ParseIntPipe) id: number) {
      return `fresh ${id}`;
    }

    @Get('around')
    @UseInterceptors(noteLocks)
    @DistributedLock('around', { onBusy: () => 'cached' })
    async around() {
      return 'fresh';
    }

    @Get('even/:id')
    @DistributedLock('even:#{params.id}', { when: (id) => id % 2 === 0 })
    @DistributedLock('always:#{params.id}')
    async even(@Param('id', ParseIntPipe) _id: number) {
      return world.held();
    }

    @Get('strict')
    @DistributedLock('k')
    async strict() {}

    @Get('lenient')
    @DistributedLock('k', { onUnavailable: 'run' })
    async lenient() {
      return { held: currentLock().held };
    }
  }

  it('answers with the stand-in, which gets the arguments after pipes', async () => {
    const { get } = await world.serve(platform, { controllers: [Pages] });
    expect((await get('/around')).body).toEqual({ value: 'fresh', around: ['around'] });
    expect((await get('/page/7')).text).toBe('fresh 7');
    await (await world.rival()).acquire('page:7');
    expect(await get('/page/7')).toMatchObject({ status: 200, text: 'cached 8' });
  });

  it('asks `when` with the arguments after pipes', async () => {
    const { get } = await world.serve(platform, { controllers: [Pages] });
    expect((await get('/even/2')).body).toEqual(['always:2', 'even:2']);
    expect((await get('/even/3')).body).toEqual(['always:3']);
  });

  it('answers 503 or runs when Redis refuses connections, without sitting out waitTime', async () => {
    const options = {
      redis: `redis://127.0.0.1:${await freePort()}`,
      waitTime: Infinity,
      outageWaitTime: '100ms',
    };
    const { get, locks } = await world.serve(platform, { controllers: [Pages] }, { options });
    const events: string[] = [];
    locks.events$.subscribe(({ type }) => events.push(type));
    expect((await get('/strict')).status).toBe(503);
    expect(await get('/lenient')).toMatchObject({ status: 200, body: { held: false } });
    expect(events).toEqual(['bypassed']);
  });
});
