import { jest } from '@jest/globals';
import fc from 'fast-check';
import { StoreError } from '../../lib/store/store-error.js';
import type { MemoryStore } from '../../lib/addons/testing/memory/memory-store.js';
import { track } from '../support/async.js';
import { type Request, routedStore, serviceOn } from '../support/routed-store.js';
import { History, pause } from './history.js';
import { KEYS, programs, runs, TIMEOUT } from './program.js';
import { brokenRules, isIdle } from './rules.js';

type Fault = 'none' | 'request lost' | 'reply lost' | 'runs twice';

/** Delays each request and reply. With `faults`, one for each of the first requests, it reorders them too. */
class Network {
  underWay = 0;
  private hops = 0;
  private requests = 0;
  private lastArrival = 0;

  constructor(
    private readonly delays: number[],
    private readonly faults?: Fault[],
  ) {}

  async carry({ run, answer }: Request) {
    const fault = this.faults?.[this.requests++];
    let reply;
    this.underWay++;
    for (let runs = fault === 'request lost' ? 0 : fault === 'runs twice' ? 2 : 1; runs > 0; runs--) {
      await this.hop();
      reply = await new Promise((resolve) => run(resolve));
    }
    await this.hop();
    this.underWay--;
    if (fault?.endsWith('lost'))
      answer({ type: 'failed', error: new StoreError(fault, 'transient', fault === 'reply lost') });
    else answer({ ...reply, repeated: fault === 'runs twice', unsure: fault === 'runs twice' && reply.busy });
  }

  private hop() {
    const arrival = performance.now() + this.delays[this.hops++ % this.delays.length]!;
    this.lastArrival = this.faults ? arrival : Math.max(arrival, this.lastArrival);
    return pause(this.lastArrival - performance.now());
  }
}

async function check({ program, watchdogTimeout, delays, faults, closeAfter }: any) {
  const network = new Network(delays, faults);
  const broken: string[] = [];
  const released = new Set<string>();
  const store = routedStore((request) => {
    const { releases, acquires } = request;
    // Releases are sent again after a failover, and would end the second hold.
    if (acquires.some(({ owner, key }) => released.has(`${owner} ${key}`)))
      broken.push('an owner retook a key that it had released');
    if (releases) released.add(`${releases.owner} ${releases.key}`);
    void network.carry(request);
  });
  const services = [0, 1].map(() => serviceOn(store, { watchdogTimeout, shutdownTimeout: '30s' }));
  const closes = closeAfter !== undefined;
  const closed = track(
    closes ? pause(closeAfter).then(() => services[0]!.engine.close()) : Promise.resolve(),
  );
  const remove = async (key) => {
    const owners = holdersOf(store, key).map(({ owner }) => owner);
    store.clear(key);
    return owners;
  };
  const history = new History({ services, remove });
  const finished = track(history.run(program));
  const giveUpAt = performance.now() + 60_000;
  const passUntil = async (condition) => {
    while (!condition() && performance.now() < giveUpAt) {
      await jest.advanceTimersByTimeAsync(10);
      if (!faults && network.underWay === 0) broken.push(...wrongDepths(store, history));
    }
    return condition();
  };
  try {
    if (!(await passUntil(() => finished.settled))) broken.push('a call never ended');
    if (!(await passUntil(() => services.every(isIdle)))) broken.push('a hold or a wait was left');
    if (!(await passUntil(() => closed.settled))) broken.push('the shutdown never ended');
    // Past every `holdAtLeast`, but short of most leases.
    await jest.advanceTimersByTimeAsync(50);
    if (KEYS.some((key) => !store.change(key, (lock) => lock.idle)))
      broken.push('the store was not left empty');
    // The log of losses waits for up to ten seconds.
    await jest.advanceTimersByTimeAsync(11_000);
    if (jest.getTimerCount() > 0) broken.push('a timer was left');
    expect([...new Set([...broken, ...brokenRules(history, { faults: !!faults, closes })])]).toEqual([]);
    return history;
  } finally {
    jest.clearAllTimers();
  }
}

function holdersOf(store: MemoryStore, key: string) {
  return store.change(key, (lock) => lock.describe(key))?.holders ?? [];
}

function* wrongDepths(store: MemoryStore, history: History) {
  const { calls } = history;
  for (const key of KEYS) {
    const waiting = calls.filter(({ plan, lock, settled }) => !lock && !settled && plan.keys.includes(key));
    for (const { owner, count } of holdersOf(store, key)) {
      const open = calls.filter(({ lock, owners }) => lock?.open && owners.get(key) === owner);
      if (open.length === 0 || !open.every(({ lock }) => lock!.held)) continue;
      // A scope has at most a level for each of its calls, which the store learns of with the next message.
      const kept = history.keepers(key).filter(({ owners }) => owners.get(key) === owner);
      if (count < open.length || count > open.length + kept.length + waiting.length)
        yield 'the store had the wrong depth';
    }
  }
}

const faults = fc.array(
  fc.constantFrom<Fault>('none', 'none', 'none', 'request lost', 'reply lost', 'runs twice'),
  { maxLength: 60, size: 'max' },
);

function forAll(name: string, inputs: object, alsoExpect = (_: History) => {}) {
  const scenarios = fc.record({
    watchdogTimeout: fc.constantFrom(30_000, 200),
    delays: fc.array(fc.nat(4), { minLength: 1, maxLength: 7 }),
    ...inputs,
  });
  const property = fc.asyncProperty(scenarios, (scenario) => check(scenario).then(alsoExpect));
  it(name, () => fc.assert(property, runs(100)), TIMEOUT);
}

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

const KINDS = [false, true].flatMap((scopes) => [false, true].map((leases) => ({ leases, scopes })));

describe.each(KINDS)('random calls, with leases: $leases, and scopes: $scopes', (kind) => {
  const program = programs(kind);
  forAll('keep the rules of ownership', { program });
  forAll('keep them when operations fail, run twice and overtake each other', { program, faults });
  forAll('keep them while one service shuts down', { program, closeAfter: fc.nat(80) });
  forAll(
    'all get their turn if they wait, without having to poll',
    { program: programs({ ...kind, patient: true }) },
    ({ longestLull }) => expect(longestLull).toBeLessThan(500),
  );
});
