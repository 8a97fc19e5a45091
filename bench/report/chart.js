import { formatNumber, summarize } from './summary.js';

const COLUMNS = 2;
const PANEL_WIDTH = 480;
const MARGIN = 20;
const HEADING_HEIGHT = 42;
const ROW_HEIGHT = 20;
const NAME_WIDTH = 115;
const BAR_WIDTH = 270;
const COLOURS = { ours: '#d6204b', peer: '#9aa4b1', text: '#1f2328', faint: '#59636e' };

const escape = (text) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
const text = (x, y, content, attributes = '') =>
  `<text x="${x}" y="${y}" ${attributes}>${escape(content)}</text>`;

/** One panel of bars for each figure that a workload marks for the chart. */
export function drawChart(workloads, node) {
  const panels = workloads.flatMap((workload) => panelsOf(workload, node));
  const drawn = [];
  let top = MARGIN;
  for (let first = 0; first < panels.length; first += COLUMNS) {
    const row = panels.slice(first, first + COLUMNS);
    row.forEach((panel, column) => {
      drawn.push(
        `<g transform="translate(${MARGIN + column * PANEL_WIDTH} ${top})">`,
        ...drawPanel(panel),
        '</g>',
      );
    });
    top += HEADING_HEIGHT + ROW_HEIGHT * Math.max(...row.map((panel) => panel.bars.length)) + MARGIN;
  }
  const width = COLUMNS * PANEL_WIDTH + 2 * MARGIN;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${top}" width="${width}" height="${top}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="${COLOURS.text}">`,
    '<title>Benchmark results: bars are medians, lines run from the lowest round to the highest</title>',
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...drawn,
    '</svg>\n',
  ].join('\n');
}

function panelsOf(workload, node) {
  const rows = summarize(workload, node.workloads[workload.name] ?? {});
  return Object.entries(workload.figures)
    .filter(([, { chart }]) => chart)
    .map(([figure, { label, chart }]) => ({
      title: workload.title,
      subtitle: `${label} (${chart} is better), ${node.name}`,
      bars: rows.filter((row) => row.figures[figure]).map((row) => ({ ...row, ...row.figures[figure] })),
    }))
    .filter((panel) => panel.bars.length > 0);
}

function drawPanel({ title, subtitle, bars }) {
  const longest = Math.max(...bars.map((bar) => bar.max)) || 1;
  const lengthOf = (value) => Math.max(1, Math.round((value / longest) * BAR_WIDTH));
  return [
    text(0, 12, title, 'font-weight="bold"'),
    text(0, 29, subtitle, `fill="${COLOURS.faint}"`),
    ...bars.flatMap(({ name, contender, value, min, max, exact }, index) => {
      const y = HEADING_HEIGHT + index * ROW_HEIGHT;
      const fill = contender === 'ours' ? COLOURS.ours : COLOURS.peer;
      return [
        text(NAME_WIDTH - 8, y + 11, name, 'text-anchor="end"'),
        `<rect x="${NAME_WIDTH}" y="${y}" width="${lengthOf(value)}" height="14" fill="${fill}"/>`,
        `<path d="M${NAME_WIDTH + lengthOf(min)} ${y + 7}H${NAME_WIDTH + lengthOf(max)}" stroke="${COLOURS.text}"/>`,
        text(NAME_WIDTH + lengthOf(max) + 6, y + 11, formatNumber(value, exact)),
      ];
    }),
  ];
}
