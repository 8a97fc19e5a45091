import { rosterLocations, matchSuccessors } from '../../lib/failover/shards.js';

const seatAt = (address: string) => ({ location: { address, slot: 0 } });
const [a, b] = [seatAt('a'), seatAt('b')];
const before = [a, a, a, b];

it("a master's place is its highest slot, with the next as a spare", () => {
  expect(rosterLocations(['a', 'b', undefined, 'a'])).toEqual([
    { address: 'a', slot: 3, spare: 0 },
    { address: 'b', slot: 1, spare: undefined },
  ]);
});

it('a promoted replica succeeds its master', () => {
  expect(Object.fromEntries(matchSuccessors(['c', 'c', 'c', 'b'], before))).toEqual({ b, c: a });
});

it('a master that gives most of its slots to a new one stays what it was', () => {
  expect(Object.fromEntries(matchSuccessors(['c', 'c', 'a', 'b'], before))).toEqual({ a, b });
});

it('a master that has given all its slots away has no successor', () => {
  expect(Object.fromEntries(matchSuccessors(['b', 'b', 'b', 'b'], before))).toEqual({ b });
});
