import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { readPage } from './page.js';

const EXTERNAL = /^([a-z][a-z\d+.-]*:|\/\/)/i;

/** One message for each relative link of the page that leads nowhere. */
export function checkLinks(path, links) {
  return links
    .filter(({ target }) => !EXTERNAL.test(target))
    .flatMap(({ target, line }) => {
      const problem = problemWith(path, target);
      return problem ? [`${path}:${line}: ${target}: ${problem}`] : [];
    });
}

function problemWith(path, target) {
  const [file, anchor] = target.split('#').map(decodeURIComponent);
  const linked = file ? join(file.startsWith('/') ? '.' : dirname(path), file) : path;
  if (!existsSync(linked)) return 'no such file';
  if (anchor && linked.endsWith('.md') && !readPage(linked).anchors.includes(anchor))
    return 'no such heading';
}
