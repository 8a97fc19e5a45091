import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { format, resolveConfig } from 'prettier';

const FILE = new URL('../results.json', import.meta.url);

export const loadResults = () => (existsSync(FILE) ? JSON.parse(readFileSync(FILE, 'utf8')) : undefined);

export async function saveResults(environment, measured, { merge }) {
  const earlier = merge ? loadResults() : undefined;
  if (earlier && JSON.stringify(earlier.environment) !== JSON.stringify(environment)) {
    throw new Error('bench/results.json comes from other hardware or versions. Replace it with a full run.');
  }
  const workloads = { ...earlier?.workloads };
  for (const [name, outcomes] of Object.entries(measured))
    workloads[name] = { ...workloads[name], ...outcomes };
  await writeFormatted(FILE, JSON.stringify({ environment, workloads }));
}

/** Generated files are committed, so they have to pass the format check. */
export async function writeFormatted(file, text) {
  writeFileSync(file, await format(text, { ...(await resolveConfig(file)), filepath: file.pathname }));
}
