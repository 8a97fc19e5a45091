import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The folder of the worker's file. The build replaces this file for CommonJS, which has no `import.meta`. */
export function folder(): string {
  return dirname(fileURLToPath(import.meta.url));
}
