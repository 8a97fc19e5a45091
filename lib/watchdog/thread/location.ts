import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';

/** This file's folder, from which the worker's file is found. The build replaces this file for CommonJS, which has no `import.meta`. */
export function folder(): string {
  return dirname(fileURLToPath(import.meta.url));
}
