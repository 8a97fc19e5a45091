import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { FIRST, folderOf } from './old-build.js';

const page = readFileSync(join(folderOf(FIRST), 'docs/guarantees.md'), 'utf8');
const section = page.slice(page.indexOf('## ACL'));

/** The rule that 0.1.0 documents, with the additions from these rows of its table. */
export function oldAcl(...rows: string[]): string[] {
  const base = /```text\n([^`]+)```/.exec(section)![1];
  const additions = rows.map((row) => new RegExp(`^\\| ${row} +\\| \`(.+)\``, 'm').exec(section)![1]);
  return [base, ...additions].join(' ').replaceAll('\\|', '|').trim().split(/\s+/);
}

export const USER = { username: 'app', password: 'secret' };

export async function addUser(servers, rules: string[]) {
  for (const { admin } of servers) {
    await admin.acl('SETUSER', USER.username, 'reset', 'on', `>${USER.password}`, 'resetchannels', ...rules);
    await admin.acl('LOG', 'RESET');
  }
}

// ioredis names its connections on its own, under 0.1.0 too, and goes on if it may not.
const INTRODUCTION = /^client(\|setname|\|setinfo)?$/;

export async function refusalsAt(servers) {
  const entries = (await Promise.all(servers.map(({ admin }) => admin.acl('LOG', 100)))).flat();
  return entries
    .map((entry) => entry[entry.indexOf('object') + 1])
    .filter((name) => !INTRODUCTION.test(name));
}
