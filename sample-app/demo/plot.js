const WIDTH = 68;
const HEIGHT = 6;
const EIGHTHS = ' ▁▂▃▄▅▆▇█';

/** Draws `{ time, value }` samples, both in milliseconds, as lines of text. `top` is the highest value shown. */
export function plot(samples, top) {
  const duration = samples.at(-1).time;
  const columns = Array.from({ length: WIDTH }, (_, column) => {
    const time = (column / (WIDTH - 1)) * duration;
    return (samples.findLast((sample) => sample.time <= time) ?? samples[0]).value;
  });
  const label = (milliseconds) => `${(milliseconds / 1000).toFixed(1)} s`;

  const rows = Array.from({ length: HEIGHT }, (_, fromTop) => {
    const row = HEIGHT - 1 - fromTop;
    const cells = columns.map((value) => {
      const filled = Math.min(Math.max((value / top) * HEIGHT - row, 0), 1);
      return EIGHTHS[Math.round(filled * 8)];
    });
    return `${label(((row + 1) / HEIGHT) * top)} ┤${cells.join('')}`;
  });
  return [...rows, `  TTL └${'─'.repeat(WIDTH)}`, `       0${label(duration).padStart(WIDTH - 1)}`];
}
