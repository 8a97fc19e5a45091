import { startRedis } from '../../../tooling/redis/index.js';
import { Checker } from '../check/checker.js';
import { EVICTING_SERVER, evictShare } from '../faults/eviction.js';
import { PROTECTIONS } from '../protections.js';
import { allowedPause, judgePause } from '../rounds/pauses.js';

const WORKERS = ['A', 'B', 'C'];

/** Unless `rest` says otherwise, its watchdog has a lease of 10 s. */
const span = (owner, from, to, rest = {}) => ({
  type: 'span',
  key: 'a',
  mode: 'exclusive',
  owner,
  source: `${owner}.1`,
  askedAt: from - 1,
  from,
  to,
  watchdogTimeout: 10_000,
  leasedUntil: from,
  limit: Infinity,
  ...rest,
});
const told = (rest = {}) => span('A', -100, 200, { endedAt: 30_000, reason: 'removed', ...rest });

/** The master changes between 0 and 100, and loses the hold of A. Each absence is [who, from, to]. */
function judge(events, { change = {}, absences = [] as any[][], lives = {}, protection = 'default' } = {}) {
  const checker = new Checker(PROTECTIONS[protection]);
  const { corners } = checker;
  for (const name of WORKERS) corners.addLife(`${name}.1`, lives[name] ?? -60_000);
  for (const [who, from, to] of absences) {
    for (const list of [corners.absences, checker.disturbances]) list.begin(who, from)(to);
    if (to === Infinity) corners.addDeath(who, from);
  }
  checker.addLostWrites(new Set(['a A']), 0);
  corners.addChange({
    ...{ from: 0, goneAt: 50, servingAt: 100, to: 300 },
    concerns: (key) => key !== 'elsewhere',
    lost: new Set(['a A']),
    joined: WORKERS.map((name) => `${name}.1`),
    arrivals: new Map(WORKERS.map((name) => [name, 200])),
    ...change,
  });
  for (const event of events) checker.check(event);
  return { verdicts: [...checker.violations.keys(), ...Object.keys(checker.excused)], ...checker.figures };
}
const verdictsOn = (...args: Parameters<typeof judge>) => judge(...args).verdicts;

describe('the chaos checker, for protected locks', () => {
  it.each([
    ['overlap', [span('A', 0, 5), span('B', 1, 9)]],
    ['overlap', [span('A', 0, 5, { remainder: true }), span('B', 1, 9)]],
    ['overlap of work', [told(), span('B', 20_000, 20_001)]],
    ['token did not rise', [span('A', 0, 1, { token: 2 }), span('B', 2, 3, { token: 1, askedAt: -1 })]],
  ])('lets no lost write excuse this: %s', (kind, events) => expect(verdictsOn(events)).toEqual([kind]));

  it('accepts a rival after the work has ended', () => {
    expect(verdictsOn([told(), span('B', 30_000, 30_001)])).toEqual([]);
  });

  it('still excuses a ticket whose resume was lost', () => {
    const resume = (owner, from) => span(owner, from, from, { type: 'resume', ticket: 't' });
    expect(judge([resume('A', 0), resume('B', 5)])).toMatchObject({ verdicts: [], excusedTickets: 1 });
    expect(verdictsOn([resume('C', 0), resume('B', 5)])).toEqual(['ticket worked twice']);
  });

  const [PAST, EARLY] = ['work past its lease', 'overlap of work'];
  const fixed = (leasedUntil) => ({ watchdogTimeout: undefined, leasedUntil });
  it.each([
    ['the lease was the reason', PAST, { reason: 'expired' }, []],
    ['a pause held its renewals back', EARLY, { reason: 'not-renewed', toldBy: 250 }, []],
    ['it was not renewed before the change began', PAST, { reason: 'not-renewed', to: -50, toldBy: -10 }, []],
    ['its leaseTime is over', PAST, fixed(9000), []],
    ['its leaseTime is not over', EARLY, fixed(9001), [['A', 1000, 4000]]],
    ['its maxHoldTime is over', PAST, { limit: 9000 }, []],
    ['it could not renew for long', PAST, { watchdogTimeout: 3000 }, [['A', 1000, 3000]]],
    [
      'it could renew in between',
      EARLY,
      { watchdogTimeout: 3000 },
      [
        ['A', 1000, 2000],
        ['A', 2500, 3500],
      ],
    ],
    ['another process was away', EARLY, { watchdogTimeout: 3000 }, [['B', 1000, 3000]]],
    ['it was away only afterwards', EARLY, { watchdogTimeout: 3000 }, [['A', 8000, 20_000]]],
    [
      'an extension outlasts its absence',
      EARLY,
      { watchdogTimeout: 3000, leasedUntil: 9001 },
      [['A', 1000, 3000]],
    ],
  ])('judges a rival beside told work if %s: %s', (_, verdict, hold, absences) => {
    expect(verdictsOn([told(hold), span('B', 9000, 9001)], { absences })).toEqual([verdict]);
  });

  describe('with a holder that is away at a restart', () => {
    const events = [span('A', -100, 4000), span('B', 3500, 3600)];
    const change = { restarts: true };
    const away = (who) => [who, 0, 3000];

    it.each([
      ['a survivor knew it', 'overlap', [away('A'), away('B')], {}],
      ['it came in time itself', 'overlap', [['A', 0, 1000], away('B'), away('C')], {}],
      ['all were away', 'A only newcomers came', WORKERS.map(away), {}],
      ['the one that came is new', 'A only newcomers came', [away('A'), away('C')], { B: 500 }],
      ['it had only just started', 'B holder unknown', [away('A')], { A: -1000 }],
      ['it had started long enough before', 'overlap', [away('A')], { A: -2500 }],
    ])('judges an overlap if %s: %s', (_, verdict, absences, lives) => {
      expect(verdictsOn(events, { change, absences, lives })).toEqual([verdict]);
    });

    it('has no such corner after a promotion, or with the whole grace', () => {
      const absences = WORKERS.map(away);
      expect(verdictsOn(events, { absences })).toEqual(['overlap']);
      expect(verdictsOn(events, { change, absences, protection: 'on' })).toEqual(['overlap']);
    });

    it('wants it told within 2 s of its return', () => {
      const lasting = [span('A', -100, 5001), span('B', 3500, 9000)];
      expect(verdictsOn(lasting, { change, absences: WORKERS.map(away) })).toEqual(['overlap lasted']);
    });
  });

  it('excuses a long lease only after a lapse', () => {
    const events = (leaseTime) => [span('A', -100, 14_000, { leaseTime }), span('B', 13_500, 13_600)];
    const until = (to) => ({ absences: [['A', 0, to]] });
    expect(verdictsOn(events(18_000), until(13_900))).toEqual(['C outlived a lapse']);
    expect(verdictsOn(events(18_000), until(5000))).toEqual(['overlap']);
    expect(verdictsOn(events(10_000), until(13_900))).toEqual(['overlap']);
  });

  it('excuses a process that joined during the change only if its own write was lost', () => {
    const events = [span('A', 10, 400), span('B', 350, 360)];
    expect(verdictsOn(events, { change: { joined: ['B.1'] } })).toEqual(['joined unreplicated']);
    expect(verdictsOn(events, { change: { joined: ['A.1'] } })).toEqual(['overlap']);
  });

  it('excuses the rest of a holdAtLeast once its process has ended', () => {
    const events = [span('A', -10, 2000, { remainder: true }), span('B', 500, 600)];
    const absences = [['A.1', 400, Infinity]];
    expect(verdictsOn(events, { absences })).toEqual(['holdAtLeast of an ended process']);
  });

  it('wants every holder told of an empty restart by default', () => {
    const change = { restarts: true, losesAll: true };
    expect(verdictsOn([span('A', -10, 2300)], { change })).toEqual([]);
    expect(verdictsOn([span('A', -10, 2301)], { change })).toEqual(['loss not told']);
    expect(verdictsOn([span('A', -10, 2301)], { change, protection: 'on' })).toEqual([]);
  });

  it('counts what spans the change of its own master', () => {
    const events = [
      span('A', -5, 301),
      span('B', -4, 301, { key: 'b' }),
      span('C', -3, 299, { key: 'c' }),
      span('C', -2, 301, { key: 'elsewhere' }),
      told({ key: 'd' }),
      span('C', 1, 301, { key: 'e' }),
    ];
    expect(judge(events)).toMatchObject({ kept: 2, keptThoughLost: 1, keptWork: 1 });
  });
});

describe('the pauses of a chaos run', () => {
  const long = -Infinity;
  const round = { protection: PROTECTIONS.default, startedAt: 0, heirStartedAt: long, lastChangeAt: long };

  it.each([
    ['failover', 0, {}],
    ['restart', 2000, { restarts: true }],
    ['young server', 2000, { heirStartedAt: -5000 }],
    ['second change', 3333, { lastChangeAt: -1000 }],
    ['absence', 13_333, { away: true }],
    ['absence', 13_333, { workers: [{ diedAt: -5000 }] }],
  ])('may last longer after a %s by %d ms', (cause, time, facts) => {
    const allowed = allowedPause({ workers: [{ diedAt: long }], ...round, ...facts } as any);
    expect([allowed.cause, Math.round(allowed.time)]).toEqual([cause, time]);
  });

  it.each([
    [2400, 0, undefined],
    [2600, 0, 'needless pause'],
    [6400, 4000, undefined],
    [6600, 4000, 'pause too long'],
  ])('judges a first grant at %d ms, if the last worker came at 500', (grantedAt, allowed, verdict) => {
    const { disturbances } = new Checker();
    disturbances.begin('worker1', 0)(500);
    const workers = [{ name: 'worker0' }, { name: 'worker1' }];
    expect(judgePause({ workers, startedAt: 0, grantedAt, allowed }, disturbances)).toBe(verdict);
  });
});

it('an eviction takes its share of the keys with a TTL, and leaves the server in service', async () => {
  const { admin, stop } = await startRedis({ args: EVICTING_SERVER });
  try {
    await admin.eval("for i = 1, 1000 do redis.call('SET', i, 1, 'EX', 600) end", 0);
    await admin.set('lasting', 1);
    const some = await evictShare(admin, 0.5);
    expect([some > 250, some < 750]).toEqual([true, true]);
    expect(await evictShare(admin, 1)).toBe(1000 - some);
    expect([await admin.keys('*'), await admin.set('more', 1)]).toEqual([['lasting'], 'OK']);
  } finally {
    await stop();
  }
});
