import { now } from '../clock.js';
import { Journal } from '../worker/journal.js';

describe("a chaos worker's journal", () => {
  function begin() {
    const journal = new Journal();
    const lock = {
      held: true,
      signal: { reason: { reason: 'removed' } },
      owner: 'A',
      keys: ['a', 'b'],
      fencingTokens: new Map([['b', 7]]),
    };
    const entry = journal.begin(lock, { mode: 'exclusive', permits: 0, askedAt: now(), turn: 0 });
    return { journal, lock, entry };
  }

  it('ends a span on each key when the lock was last seen held', () => {
    const { journal, lock, entry } = begin();
    journal.stillHeld(entry);
    const { to } = entry;
    lock.held = false;
    journal.end(entry);
    expect(journal.takeReport().events).toMatchObject([
      { key: 'a', to, token: undefined },
      { key: 'b', to, token: 7 },
    ]);
  });

  it('notes for how long work ran on after a loss, and why it was told', () => {
    const { journal, lock, entry } = begin();
    journal.stillHeld(entry);
    lock.held = false;
    const before = now();
    journal.end(entry);
    const [span] = journal.takeReport().events;
    expect(span.reason).toBe('removed');
    expect(span.endedAt).toBeGreaterThanOrEqual(before);
  });

  it('reports a release, and what is left of holdAtLeast as a span', () => {
    const { journal, entry } = begin();
    journal.released(entry, 60_000);
    const [release, remainder] = journal.takeReport().events;
    expect(release).toMatchObject({ type: 'release', key: 'a', keptUntil: entry.from + 60_000 });
    expect(remainder).toMatchObject({ type: 'span', key: 'a', remainder: true });
    expect(remainder.to).toBeLessThan(entry.askedAt + 60_000);

    journal.released(entry);
    expect(journal.takeReport().events).toMatchObject([{ type: 'release' }, { type: 'release' }]);
  });

  it('holds the checker back while a span is open', () => {
    const { journal, entry } = begin();
    expect(journal.takeReport()).toMatchObject({ events: [], completeUpTo: entry.from });
  });

  it('reports a span once, though its work ends after the last report before a kill', () => {
    const { journal, entry } = begin();
    journal.endAll();
    expect(journal.takeReport().events).toHaveLength(2);
    journal.end(entry);
    expect(journal.takeReport().events).toEqual([]);
  });
});
