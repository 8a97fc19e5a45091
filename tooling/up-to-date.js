import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

function filesAt(path) {
  if (!existsSync(path)) return [];
  if (!statSync(path).isDirectory()) return [path];
  return readdirSync(path).flatMap((name) => filesAt(join(path, name)));
}

/** Runs `make` unless its inputs are as they were. Keep `stamp` inside the output, so that both go together. */
export function unlessUpToDate(stamp, inputs, make) {
  const hash = createHash('sha256');
  for (const file of inputs.flatMap(filesAt).sort()) hash.update(`\0${file}\0`).update(readFileSync(file));
  const digest = hash.digest('hex');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === digest) return;
  make();
  writeFileSync(stamp, digest);
}
