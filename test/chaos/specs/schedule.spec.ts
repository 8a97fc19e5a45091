import { FAULTS } from '../faults/kinds.js';
import { schedule } from '../faults/schedule.js';
import { parseOptions } from '../options.js';
import { CHANGES } from '../rounds/changes.js';
import { rounds } from '../rounds/schedule.js';

describe('the chaos schedule', () => {
  const faultsOf = (...args) => [...schedule(parseOptions(args))];

  it('depends on the seed alone', () => {
    expect(faultsOf('--seed', '5')).toEqual(faultsOf('--seed=5'));
    expect(faultsOf('--seed', '5')).not.toEqual(faultsOf('--seed', '6'));
  });

  it.each(Object.keys(FAULTS))('has every kind of fault on %s by default', (topology) => {
    const kinds = faultsOf('--topology', topology).map(({ kind }) => kind);
    expect(new Set(kinds)).toEqual(new Set(Object.keys(FAULTS[topology])));
  });

  it('spreads the faults over the grants', () => {
    const faults = faultsOf('--grants', '1,000', '--faults', '3');
    expect(faults.map(({ afterGrants }) => afterGrants)).toEqual([250, 500, 750]);
  });

  it('names an option that is wrong', () => {
    expect(() => faultsOf('--grants', 'many')).toThrow('--grants must be a whole number, not "many"');
    expect(() => faultsOf('--topology', 'ring')).toThrow(
      '--topology must be sentinel or cluster, not "ring"',
    );
    expect(() => faultsOf('--plant', 'tree')).toThrow('--plant has no bug "tree"');
  });
});

describe('the schedule of rounds', () => {
  const roundsOf = (...args) => [...rounds(parseOptions(args))] as any[];

  it('is the same with the protection on and off', () => {
    expect(roundsOf('--safe-failover', 'on')).toEqual(roundsOf());
    expect(roundsOf('--safe-failover', 'off')).toEqual(roundsOf());
  });

  it('has every change of master, absence and turnover, evictions and a calm round by default', () => {
    const kinds = roundsOf().flatMap(({ calm, away, turnover, change, evictions }) => [
      calm ? 'calm' : change,
      away?.kind,
      turnover?.kind,
      evictions.length > 0 && 'evictions',
    ]);
    const others = ['calm', 'dead', 'still', 'all', 'newcomer', 'kill', 'redeploy', 'evictions'];
    expect(new Set(kinds.filter(Boolean))).toEqual(new Set([...Object.keys(CHANGES), ...others]));
    expect(roundsOf('--no-eviction').flatMap(({ evictions }) => evictions)).toEqual([]);
  });

  it('has as many changes as were asked for, and never two faults on one worker in a round', () => {
    const changes = roundsOf('--faults', '100').filter(({ change }) => change);
    expect(changes).toHaveLength(100);
    for (const { away, turnover, straggler, beside } of changes) {
      const targets = [away, turnover, straggler, ...beside].filter(Boolean).map(({ target }) => target);
      expect(new Set(targets).size).toBe(targets.length);
    }
  });

  it('names an option that is wrong', () => {
    expect(() => roundsOf('--safe-failover', 'yes')).toThrow('must be default, on or off, not "yes"');
    expect(() => roundsOf('--safe-failover', 'on', '--replicas')).toThrow('take no --safe-failover');
  });
});
