// Code as people first write it, with no option set, on each Nest's own pipes, scheduler, emitter and event bus.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { Readable } from 'node:stream';
import { describe, it, type TestContext } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  Body,
  Controller,
  Injectable,
  type ModuleMetadata,
  Param,
  ParseIntPipe,
  ParseUUIDPipe,
  Post,
  RequestTimeoutException,
  Res,
  StreamableFile,
  UseInterceptors,
} from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { CqrsModule, EventBus, EventsHandler } from '@nestjs/cqrs';
import { EventEmitter2, EventEmitterModule, OnEvent } from '@nestjs/event-emitter';
import { Cron, Interval, ScheduleModule } from '@nestjs/schedule';
import { DistributedLock, LockService } from 'nestjs-distributed-lock';
import { from, Observable, throwError, timeout } from 'rxjs';
import { ADAPTERS, appOptions, lockModule, moduleOf, serve, until } from './support.js';

async function boot(t: TestContext, { imports = [], providers }: ModuleMetadata, locking = {}) {
  const { errors, options } = appOptions();
  const module = moduleOf({
    imports: [lockModule({ waitTime: undefined, ...locking }), ...imports],
    providers,
  });
  const app = await NestFactory.createApplicationContext(module, options);
  t.after(() => app.close());
  return { app, errors };
}

it('the boot says that a library has its own copy of the package', async (t) => {
  const { DistributedLockModule } = await import('second-copy');
  const library = moduleOf({ imports: [DistributedLockModule.forRoot({ redis: process.env.REDIS_URL })] });
  const app = await NestFactory.create(moduleOf({ imports: [lockModule(), library] }), appOptions().options);
  t.after(() => app.close());
  await assert.rejects(app.init(), { code: 'LOCK_USAGE', message: /two copies/ });
});

describe('a locked method that starts another on its key', () => {
  class Debited {}

  @Injectable()
  class Wallet {
    cents = 100;
    cashbacks = 0;

    @DistributedLock('wallet')
    async debit(announce: () => void, announceAndWait?: () => Promise<unknown>) {
      const { cents } = this;
      announce();
      await sleep(20);
      this.cents = cents - 10;
      await announceAndWait?.();
    }

    @OnEvent('debited')
    @DistributedLock('wallet')
    async cashback() {
      const { cents } = this;
      await sleep(40);
      this.cents = cents + 1;
      this.cashbacks++;
    }
  }

  @EventsHandler(Debited)
  class Cashback {
    constructor(private readonly wallet: Wallet) {}

    async handle() {
      await this.wallet.cashback();
    }
  }

  const metadata = () => ({
    imports: [EventEmitterModule.forRoot(), CqrsModule],
    providers: [Wallet, Cashback],
  });
  const ways = {
    void: (app) => void app.get(Wallet).cashback(),
    catch: (app) => app.get(Wallet).cashback().catch(console.error),
    emit: (app) => app.get(EventEmitter2).emit('debited'),
    publish: (app) => app.get(EventBus).publish(new Debited()),
    publishAll: (app) => app.get(EventBus).publishAll([new Debited()]),
  };

  for (const [name, announce] of Object.entries(ways)) {
    it(`by ${name} runs first, and the other after it`, async (t) => {
      const { app, errors } = await boot(t, metadata());
      const wallet = app.get(Wallet);
      await wallet.debit(() => announce(app));
      await until(() => wallet.cashbacks === 1);
      assert.deepEqual([wallet.cents, errors], [91, []]);
    });
  }

  it('by an awaited emitAsync is re-entered', async (t) => {
    const { app, errors } = await boot(t, metadata());
    const wallet = app.get(Wallet);
    await wallet.debit(
      () => {},
      () => app.get(EventEmitter2).emitAsync('debited'),
    );
    assert.deepEqual([wallet.cents, errors], [91, []]);
  });

  it('finds the emitter as it was once the app has closed', async (t) => {
    const { app } = await boot(t, metadata());
    const emitter = app.get(EventEmitter2);
    assert.ok(Object.hasOwn(emitter, 'emit'));
    await app.close();
    assert.ok(!Object.hasOwn(emitter, 'emit'));
  });
});

describe('a scheduled job on two replicas', { concurrency: true }, () => {
  async function runOnTwo(t: TestContext, job, pause: number, runs: () => number) {
    const locking = { keyPrefix: `${randomUUID()}:` };
    let skipped = 0;
    for (const delay of [0, pause]) {
      await sleep(delay);
      const { app } = await boot(t, { imports: [ScheduleModule.forRoot()], providers: [job] }, locking);
      app.get(LockService).events$.subscribe(({ type }) => type === 'skipped' && skipped++);
    }
    // Ticks that queue up behind a slow first claim are all skipped, so the skips alone do not show a second run.
    await until(() => skipped >= 3 && runs() >= 2, { timeout: 30_000 });
  }

  it('runs once for each tick of @Cron', async (t) => {
    let runs = 0;
    class Billing {
      @Cron('* * * * * *')
      @DistributedLock('billing')
      async run() {
        runs++;
      }
    }
    const second = () => Math.floor(Date.now() / 1000);
    const started = second();
    await runOnTwo(t, Billing, 0, () => runs);
    assert.ok(runs <= second() - started, `${runs} runs`);
  });

  it("runs once for each period of @Interval with onBusy: 'skip'", async (t) => {
    let runs = 0;
    class Sweeper {
      @Interval(1000)
      @DistributedLock('sweep', { onBusy: 'skip' })
      async run() {
        runs++;
      }
    }
    const started = Date.now();
    await runOnTwo(t, Sweeper, 400, () => runs);
    assert.ok(runs <= Math.ceil((Date.now() - started) / 1000), `${runs} runs`);
  });
});

/** Holds the work of a route until the test lets it end. */
@Injectable()
class Gate {
  entered = 0;
  open!: () => void;
  private readonly opened = new Promise<void>((resolve) => (this.open = resolve));

  async pass() {
    this.entered++;
    await this.opened;
    return 'done';
  }

  async *rows() {
    yield 'first,';
    yield await this.pass();
  }
}

const lowerEmail = { transform: (body) => ({ email: body.email.toLowerCase() }) };
const giveUp = {
  intercept: (_context, next) =>
    next.handle().pipe(timeout({ first: 500, with: () => throwError(() => new RequestTimeoutException()) })),
};

@Controller()
class Routes {
  constructor(private readonly gate: Gate) {}

  @Post('orders/:id')
  @DistributedLock('order:#{params.id}')
  async order(@Param('id', ParseIntPipe) _id: number) {
    return this.gate.pass();
  }

  @Post('charges/:id')
  @DistributedLock('charge:#{0}')
  async charge(@Param('id', ParseUUIDPipe) _id: string) {
    return this.gate.pass();
  }

  @Post('users/:any')
  @DistributedLock('user:#{body.email}')
  async register(@Body(lowerEmail) _body: object) {
    return this.gate.pass();
  }

  @Post('file')
  @DistributedLock('download')
  async file() {
    return new StreamableFile(Readable.from(this.gate.rows()));
  }

  @Post('piped')
  @DistributedLock('download')
  async piped(@Res() response) {
    Readable.from(this.gate.rows()).pipe(response.raw ?? response);
  }

  @Post('slow')
  @UseInterceptors(giveUp)
  @DistributedLock('slow')
  slow(): Observable<string> {
    return from(this.gate.pass());
  }
}

for (const platform of Object.keys(ADAPTERS)) {
  describe(`a locked route on ${platform}`, () => {
    async function start(t: TestContext) {
      const { app, url, locks } = await serve(t, platform, { controllers: [Routes], providers: [Gate] });
      const gate = app.get(Gate);
      const post = (path: string) =>
        fetch(`${url}/${path}`, {
          method: 'POST',
          headers: { 'content-type': 'application/json' },
          body: JSON.stringify({ email: path.split('/')[1] }),
          signal: AbortSignal.timeout(10_000),
        });
      return { gate, post, isFree: async (key: string) => (await locks.inspect(key)) === null };
    }

    const uuid = 'a3bb189e-8bf9-4888-9912-ace4e6543002';
    for (const [one, other] of [
      ['orders/1', 'orders/01'],
      [`charges/${uuid.toUpperCase()}`, `charges/${uuid}`],
      ['users/Ann@example.com', 'users/ANN@example.com'],
    ]) {
      it(`refuses ${other} while ${one} runs`, async (t) => {
        const { gate, post } = await start(t);
        const first = post(one);
        await until(() => gate.entered === 1);
        assert.equal((await post(other)).status, 409);
        gate.open();
        assert.equal((await first).status, 201);
      });
    }

    for (const path of ['file', 'piped']) {
      it(`holds the lock until the ${path} download has ended`, async (t) => {
        const { gate, post, isFree } = await start(t);
        const first = await post(path);
        await until(() => gate.entered === 1);
        assert.equal((await post(path)).status, 409);
        gate.open();
        assert.equal(await first.text(), 'first,done');
        await until(() => isFree('download'));
      });
    }

    it('holds the lock of an Observable that has timed out, until it answers', async (t) => {
      const { gate, post, isFree } = await start(t);
      assert.equal((await post('slow')).status, 408);
      assert.equal((await post('slow')).status, 409);
      gate.open();
      await until(() => isFree('slow'));
      assert.equal(gate.entered, 1);
    });
  });
}
