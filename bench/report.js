// Draws docs/performance.svg from results.json, and rewrites the marked parts of the two pages.
import { readFileSync, writeFileSync } from 'node:fs';
import { loadResults, resultsByNode, writeFormatted } from './harness/results.js';
import { drawChart } from './report/chart.js';
import { HEADLINES, headlinesOf, headlineTable } from './report/headlines.js';
import { markdownTable } from './report/tables.js';
import { WORKLOADS } from './workloads/index.js';

const inDocs = (path) => new URL(`../docs/${path}`, import.meta.url);

const results = loadResults();
if (!results) {
  console.error('There is no bench/results.json yet. Run `npm run bench` first.');
  process.exit(1);
}

const { hardware, versions } = results.environment;
const software = Object.entries(versions).map(([name, version]) => `${name} ${version}`);
const nodes = resultsByNode(results);
const otherVersions = nodes
  .slice(1)
  .map(({ name, version }) => `- The tables for ${name} come from ${version}.`);
const parts = {
  environment: [`- Hardware: ${hardware}.`, `- Software: ${software.join(', ')}.`, ...otherVersions].join(
    '\n',
  ),
};
for (const workload of WORKLOADS) {
  const measuredOn = nodes.filter((node) => node.workloads[workload.name]);
  const needsLabels = measuredOn.some((node) => node !== nodes[0]);
  const tables = measuredOn.map(
    ({ name, workloads }) =>
      (needsLabels ? `On ${name}:\n\n` : '') +
      markdownTable(workload, workloads[workload.name], headlinesOf(workload)),
  );
  parts[workload.name] = tables.join('\n\n') || 'Not measured.';
}

const headlines = Object.entries(HEADLINES).map(([name, rows]) => [
  name,
  headlineTable(rows, WORKLOADS, nodes),
]);

writeFileSync(inDocs('performance.svg'), drawChart(WORKLOADS, nodes[0]));
await fill('performance.md', headlines);
await fill('internals/benchmark.md', Object.entries(parts));

function fill(path, contents) {
  let page = readFileSync(inDocs(path), 'utf8');
  for (const [name, content] of contents) {
    const marked = new RegExp(`(<!-- bench:${name} -->)[^]*?(<!-- /bench -->)`);
    if (!marked.test(page)) throw new Error(`docs/${path} has no <!-- bench:${name} --> marker.`);
    page = page.replace(marked, (_, start, end) => `${start}\n\n${content}\n\n${end}`);
  }
  return writeFormatted(inDocs(path), page);
}
