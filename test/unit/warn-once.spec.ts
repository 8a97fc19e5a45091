import { WarnOnce } from '../../lib/common/logger.js';

describe('WarnOnce', () => {
  let lines: string[];
  let once: WarnOnce;

  beforeEach(() => {
    lines = [];
    once = new WarnOnce({ warn: (line) => void lines.push(line) });
  });

  it('warns once for each topic and name, and once for all locks without a name', () => {
    for (const topic of ['a', 'b', 'a']) {
      for (const name of ['x', undefined, 'x', undefined]) once.warn(topic, name, () => `${topic} ${name}`);
    }
    expect(lines).toEqual(['a x', 'a undefined', 'b x', 'b undefined']);
    expect([once.isDue('a', 'x'), once.isDue('a', 'y')]).toEqual([false, true]);
  });

  it('gives up on a topic whose names have no end, and says so', () => {
    for (let id = 0; id < 1000; id++) once.warn('a', `order:${id}`, () => 'Wrong.');
    expect(lines).toHaveLength(100);
    expect(lines.at(-1)).toMatch(/not logged/);
    expect(once.isDue('b', 'order:1')).toBe(true);
  });
});
