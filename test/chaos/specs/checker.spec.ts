import { Checker } from '../check/checker.js';
import { History } from '../history.js';

const span = (owner, from, to, rest = {}) => ({
  type: 'span',
  key: 'a',
  mode: 'exclusive',
  owner,
  source: `worker${owner}.1`,
  askedAt: from - 1,
  from,
  to,
  ...rest,
});
const write = (token, grantedAt, from) => ({
  type: 'write',
  key: 'a',
  token,
  askedAt: grantedAt - 1,
  grantedAt,
  from,
});
const read = { mode: 'read' };
const permit = { mode: 'semaphore', permits: 2 };
const loose = (permits, weight) => ({ mode: 'semaphore', permits, weight, strictPermits: false });

/** The failover begins at 0. Each disturbance is [who, from, to]. */
function judge(events, lost: string[] = [], disturbances: any[][] = [], checker = new Checker()) {
  for (const [who, from, to] of disturbances) checker.disturbances.begin(who, from)(to);
  checker.addLostWrites(new Set(lost), 0);
  for (const event of events) checker.check(event);
  return { found: [...checker.violations.keys()], ...checker.figures, excused: checker.excused };
}

describe('the chaos checker', () => {
  it.each([
    ['one holder after another', [span('A', 0, 5), span('B', 5, 9)]],
    ['holders of different keys', [span('A', 0, 5), span('B', 1, 9, { key: 'b' })]],
    ['readers side by side', [span('A', 0, 5, read), span('B', 1, 9, read)]],
    ['a higher number beside a lower', [span('A', 0, 5, loose(2, 2)), span('B', 1, 5, loose(4, 2))]],
    ['a re-entry', [span('A', 0, 5), span('A', 1, 9, { turn: 1 })]],
    ['a re-entry within a re-entry', [span('A', 0, 5, { turn: 1 }), span('A', 1, 4, { turn: 2 })]],
    [
      'a reader beside a read that outlived its write',
      [span('A', 0, 2), span('A', 1, 9, read), span('B', 3, 4, read)],
    ],
    [
      'a full semaphore with a re-entry',
      [span('A', 0, 5, permit), span('B', 1, 5, permit), span('B', 2, 3, permit)],
    ],
  ])('accepts %s', (_, events) => expect(judge(events).found).toEqual([]));

  it.each([
    ['two holders', [span('A', 0, 5), span('B', 4.99, 9)]],
    ['a second holder after a re-entry has ended', [span('A', 0, 9), span('A', 1, 2), span('B', 3, 4)]],
    ['a writer beside a reader', [span('A', 0, 5, read), span('B', 1, 2, { mode: 'write' })]],
    ['a reader beside a permit', [span('A', 0, 5, read), span('B', 1, 2, permit)]],
    ['a permit too many', [span('A', 0, 5, permit), span('B', 1, 5, permit), span('C', 2, 5, permit)]],
    ['a weight too many', [span('A', 0, 5, { ...permit, weight: 2 }), span('B', 1, 5, permit)]],
    ['more than the highest number', [span('A', 0, 5, loose(2, 2)), span('B', 1, 5, loose(4, 3))]],
    ["more than a strict holder's number", [span('A', 0, 5, permit), span('B', 1, 5, loose(4, 2))]],
    ['nested calls that did not take turns', [span('A', 0, 5, { turn: 1 }), span('A', 1, 5, { turn: 1 })]],
  ])('finds %s', (_, events) => expect(judge(events).found).toEqual(['overlap']));

  describe('after a failover', () => {
    const two = [span('A', 0, 5), span('B', 1, 5)];

    it('excuses and counts an overlap with a hold that Redis lost', () => {
      expect(judge(two, ['a A'])).toMatchObject({ found: [], excused: { 'lost write': 1 } });
    });

    it('does not excuse it by the loss of another owner or another key', () => {
      expect(judge(two, ['a C', 'b A'])).toMatchObject({ found: ['overlap'] });
    });

    it('does not excuse two holders beside the lost one', () => {
      expect(judge([...two, span('C', 2, 5)], ['a A']).found).toEqual(['overlap']);
    });

    it('excuses tokens out of order only if the grants were under way together', () => {
      const first = span('A', 10, 11, { token: 8 });
      const second = (askedAt) => span('B', 12, 13, { token: 7, askedAt });
      expect(judge([first, second(9)], ['a A'])).toMatchObject({ found: [], excusedTokens: 1 });
      expect(judge([first, second(11)], ['a A']).found).toEqual(['token did not rise']);
      expect(judge([first, { ...second(9), token: 8 }], ['a A']).found).toEqual(['token did not rise']);
      expect(judge([first, second(9)]).found).toEqual(['token did not rise']);
    });

    it('never excuses a stale write', () => {
      const events = [write(7, 10, 11), write(7, 0, 12)].map((event) => ({ ...event, owner: 'A' }));
      expect(judge(events, ['a A']).found).toEqual(['stale write']);
    });
  });

  describe('with a lost hold whose process reaches the new master at 1000', () => {
    const arrival = ['workerA', 0, 1000];
    const found = (events, ...more) => judge(events, ['a A'], [arrival, ...more]).found;

    it.each([
      ['the holder is told within 2 s', [span('A', 0, 3000), span('B', 500, 9000)]],
      ['the rival leaves within 2 s', [span('A', 0, 9000), span('B', 500, 3000)]],
      ['only the rest of holdAtLeast is left', [span('A', 0, 9000, { remainder: true }), span('B', 1, 9000)]],
      [
        'the permits fit again within 2 s',
        [span('A', 0, 9000, permit), span('B', 1, 9000, permit), span('C', 2, 2900, permit)],
      ],
    ])('excuses an overlap if %s', (_, events) => {
      expect(judge(events, ['a A'], [arrival])).toMatchObject({ found: [], excused: { 'lost write': 1 } });
    });

    it.each([
      ['goes on', [span('A', 0, 3001), span('B', 500, 9000)]],
      ['begins', [span('A', 0, 9000), span('B', 5000, 5001)]],
    ])('finds an overlap that %s after 2 s', (_, events) =>
      expect(found(events)).toEqual(['overlap lasted']),
    );

    it('counts anew after a fault that hits the holder in those 2 s, and after no other', () => {
      const until = (time) => [span('A', 0, time), span('B', 500, 9000)];
      expect(found(until(6000), ['workerA', 2900, 4000])).toEqual([]);
      expect(found(until(6001), ['workerA', 2900, 4000])).toEqual(['overlap lasted']);
      expect(found(until(6000), ['workerA', 3000, 4000])).toEqual(['overlap lasted']);
      expect(found(until(6000), ['workerB', 2900, 4000])).toEqual(['overlap lasted']);
    });

    it('still needs the log, however short the overlap', () => {
      expect(judge([span('A', 0, 5), span('B', 1, 5)], [], [arrival]).found).toEqual(['overlap']);
    });
  });

  describe('with a hold that was released at 100', () => {
    const release = (keptUntil = 0) => ({ ...span('A', 100, undefined), type: 'release', keptUntil });
    const seen = (from, rest = {}) => ({ type: 'sighting', key: 'a', owner: 'A', from, ...rest });
    const found = (events, ...disturbances) => judge(events, ['a A'], disturbances).found;
    const stayed = ['released lock stayed'];

    it('lets it come back until 2 s after its process has reached the new master', () => {
      expect(found([release(), seen(3000)], ['workerA', 0, 1000])).toEqual([]);
      expect(found([release(), seen(3001)], ['workerA', 0, 1000])).toEqual(stayed);
    });

    it('finds it without a failover too, and counts it once', () => {
      const checker = new Checker();
      judge([release(), seen(2101), seen(2400)], [], [], checker);
      expect(checker.violations.get(stayed[0]).count).toBe(1);
    });

    it('lets it stay for holdAtLeast, and no longer', () => {
      expect(found([release(5000), seen(7000)])).toEqual([]);
      expect(found([release(5000), seen(7001)])).toEqual(stayed);
    });

    it('lets it stay if that life of the process ended first', () => {
      expect(found([release(), seen(9000)], ['workerA.1', 2000, Infinity])).toEqual([]);
      expect(found([release(), seen(9000)], ['workerA.1', 2100, Infinity])).toEqual(stayed);
      expect(found([release(), seen(9000)], ['workerA.0', 0, Infinity])).toEqual(stayed);
    });

    it('lets it stay if the network delivered a request of that owner late', () => {
      const checker = new Checker();
      checker.released.addLateRequest(['A']);
      expect(judge([release(), seen(9000)], [], [], checker).found).toEqual([]);
    });

    it('does not mind other holds', () => {
      expect(found([release(), seen(9000, { owner: 'B' }), seen(9000, { key: 'b' })])).toEqual([]);
    });
  });

  it('counts a late write that the fence refuses', () => {
    expect(judge([write(8, 10, 11), write(7, 0, 12)])).toMatchObject({ found: [], taken: 1, refused: 1 });
  });

  it('finds a late write that a wrong token lets through', () => {
    expect(judge([write(8, 10, 11), write(9, 0, 12)])).toMatchObject({ found: ['stale write'], stale: 1 });
  });
});

describe('the chaos history', () => {
  const report = (events, completeUpTo) => ({ events, completeUpTo, counts: {}, violations: [] });

  function twoSources() {
    const history = new History();
    history.open('prompt', 0);
    history.open('paused', 0);
    history.add('prompt', report([span('B', 10, 11), span('C', 20, 21)], 30));
    return history;
  }

  it('waits for a source that is behind, and checks in order of time', () => {
    const history = twoSources();
    expect(history.checker.figures.spans).toBe(0);
    history.add('paused', report([span('A', 1, 10.5)], 15));
    expect(history.checker.figures.spans).toBe(2);
    expect(history.checker.violations.get('overlap').count).toBe(1);
  });

  it('stops waiting for a source that has ended', () => {
    const history = twoSources();
    history.close('paused');
    expect(history.checker.figures.spans).toBe(2);
  });
});
