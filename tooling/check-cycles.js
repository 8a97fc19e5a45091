// Fails on an import cycle in the build, which has no imports of types.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import ts from 'typescript';

const SOURCE = 'dist/esm';

function importsOf(file) {
  const { importedFiles } = ts.preProcessFile(readFileSync(join(SOURCE, file), 'utf8'));
  return importedFiles
    .filter(({ fileName }) => fileName.startsWith('.'))
    .map(({ fileName }) => join(dirname(file), fileName));
}

const visited = new Set();

function cyclesFrom(file, importers = []) {
  if (importers.includes(file)) return [[...importers.slice(importers.indexOf(file)), file]];
  if (visited.has(file)) return [];
  visited.add(file);
  return importsOf(file).flatMap((imported) => cyclesFrom(imported, [...importers, file]));
}

const files = readdirSync(SOURCE, { recursive: true }).filter((file) => file.endsWith('.js'));
const cycles = files.flatMap((file) => cyclesFrom(file));
for (const cycle of cycles) console.error(cycle.map((file) => join(SOURCE, file)).join(' -> '));
console.log(`${cycles.length} import cycles in ${files.length} files`);
process.exitCode = cycles.length > 0 ? 1 : 0;
