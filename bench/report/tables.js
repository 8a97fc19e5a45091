import { formatNumber, summarize } from './summary.js';

function cell(figure) {
  if (!figure) return '';
  const [value, min, max] = [figure.value, figure.min, figure.max].map((number) =>
    formatNumber(number, figure.exact),
  );
  const range = min === max ? '' : ` (${min}–${max})`;
  const ratio = figure.ratio === undefined ? '' : `, ${figure.ratio.toFixed(2)}x`;
  const twinRatio = figure.twinRatio === undefined ? '' : ` [${figure.twinRatio.toFixed(2)}x]`;
  return value + range + ratio + twinRatio;
}

function layOut(workload, outcomes, entrants, headlines = []) {
  const rows = summarize(workload, outcomes, entrants);
  for (const { entrant, figure } of headlines)
    delete rows.find(({ name }) => name === entrant)?.figures[figure]?.ratio;
  const figures = Object.entries(workload.figures).filter(([name]) => rows.some((row) => row.figures[name]));
  const baseline = outcomes[workload.baseline];
  const hasRatios = baseline?.samples;
  const apart = hasRatios ? rows.filter((row) => row.run !== baseline.run).map((row) => row.name) : [];
  return {
    header: ['', ...figures.map(([, { label }]) => label)],
    body: rows
      .filter((row) => !row.error)
      .map((row) => [row.name, ...figures.map(([name]) => cell(row.figures[name]))]),
    notes: [
      ...(hasRatios ? [`Ratios are to ${workload.baseline}.`] : []),
      ...(apart.length > 0 ? [`From another run than ${workload.baseline}: ${apart.join(', ')}.`] : []),
      ...(rows.some((row) => row.twinOf) ? ["In square brackets: the ratio to this checkout's build."] : []),
      ...rows.filter((row) => row.error).map((row) => `${row.name} failed: ${row.error}`),
    ],
  };
}

export function terminalTable(workload, outcomes, entrants) {
  const { header, body, notes } = layOut(workload, outcomes, entrants);
  const rows = body.length > 0 ? [header, ...body] : [];
  const widths = header.map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  const lines = rows.map((row) => row.map((text, column) => text.padEnd(widths[column])).join('   '));
  return [...lines, ...notes].map((line) => `  ${line.trimEnd()}`).join('\n');
}

/** Leaves out the ratios that `headlines` show. */
export function markdownTable(workload, outcomes, headlines) {
  const { header, body, notes } = layOut(workload, outcomes, workload.entrants, headlines);
  if (headlines.length > 0) notes.push('The main ratios are in [Performance](../performance.md).');
  return `${markdownRows(header, body)}\n\n${notes.join(' ')}`;
}

export function markdownRows(header, body) {
  return [header, header.map(() => '---'), ...body].map((row) => `| ${row.join(' | ')} |`).join('\n');
}
