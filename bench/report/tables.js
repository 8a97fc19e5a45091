import { formatNumber, summarize } from './summary.js';

function cell(figure) {
  if (!figure) return '';
  const [value, min, max] = [figure.value, figure.min, figure.max].map(formatNumber);
  const range = min === max ? '' : ` (${min}–${max})`;
  const ratio = figure.ratio === undefined ? '' : `, ${figure.ratio.toFixed(2)}x`;
  return value + range + ratio;
}

function layOut(workload, outcomes) {
  const rows = summarize(workload, outcomes);
  const figures = Object.entries(workload.figures);
  const hasRatios = outcomes[workload.baseline]?.samples;
  return {
    header: ['', ...figures.map(([, { label }]) => label)],
    body: rows
      .filter((row) => !row.error)
      .map((row) => [row.name, ...figures.map(([name]) => cell(row.figures[name]))]),
    notes: [
      ...(hasRatios ? [`Ratios are to ${workload.baseline}.`] : []),
      ...rows.filter((row) => row.error).map((row) => `${row.name} failed: ${row.error}`),
    ],
  };
}

export function terminalTable(workload, outcomes) {
  const { header, body, notes } = layOut(workload, outcomes);
  const rows = [header, ...body];
  const widths = header.map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  const lines = rows.map((row) => row.map((text, column) => text.padEnd(widths[column])).join('   '));
  return [...lines, ...notes].map((line) => `  ${line.trimEnd()}`).join('\n');
}

export function markdownTable(workload, outcomes) {
  const { header, body, notes } = layOut(workload, outcomes);
  const rows = [header, header.map(() => '---'), ...body].map((row) => `| ${row.join(' | ')} |`);
  return [rows.join('\n'), ...notes].join('\n\n');
}
