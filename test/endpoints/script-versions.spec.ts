// A server can be stripped of newer commands, but not of newer options, so the scripts are read for those.
import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { sharedServer } from '../support/faults.js';
import { isRedis6 } from '../support/versions.js';

const LUA_DIR = fileURLToPath(new URL('../../lua/', import.meta.url));
const server = sharedServer();
const describeSince7 = isRedis6 ? describe.skip : describe;

const isNewer = ({ since = '0' }) => parseFloat(since) > 6;
const objectOf = (pairs: any[]) =>
  Object.fromEntries(pairs.flatMap((name, index) => (index % 2 ? [] : [[name, pairs[index + 1]]])));
const argumentsOf = (entry) => (entry.arguments ?? []).map(objectOf);
const newerWords = (entry, inherited = false): string[] =>
  argumentsOf(entry).flatMap((argument) => {
    const newer = inherited || isNewer(argument);
    return [...(newer && argument.token ? [argument.token] : []), ...newerWords(argument, newer)];
  });

/** The text of each argument, for every `redis.call` and `redis.pcall`. */
function callsIn(lua: string) {
  return [...lua.matchAll(/redis\.p?call\(/g)].map(({ index, 0: opening }) => {
    const args = [''];
    let depth = 0;
    for (const [token] of lua.slice(index + opening.length).matchAll(/'[^']*'|[^']/g)) {
      depth += Number(token === '(') - Number(token === ')');
      if (depth < 0) break;
      if (token === ',' && depth === 0) args.push('');
      else args[args.length - 1] += token;
    }
    return { args, guarded: opening.includes('pcall') };
  });
}

const wordsIn = (text: string) => [...text.matchAll(/'(\w+)'/g)].map(([, word]) => word!.toUpperCase());

/** What the Lua uses that came after 6.0, by the server's own documentation. */
async function newerUsesIn(lua: string) {
  const uses: string[] = [];
  for (const call of callsIn(lua)) {
    const [first, ...args] = call.args;
    for (const name of wordsIn(first!).filter((word) => /^[A-Z]/.test(word))) {
      const [, docs] = await server.admin.call('COMMAND', 'DOCS', name);
      const command = docs && objectOf(docs);
      if (!command || isNewer(command)) {
        // A script may try one and do without, which the contract shows on a server that lacks it.
        if (!call.guarded) uses.push(name);
        continue;
      }
      const options = wordsIn(args.join()).filter((word) => newerWords(command).includes(word));
      const byPlace = argumentsOf(command)
        .slice(0, args.length)
        .filter((argument) => isNewer(argument) && !argument.token && !argument.arguments);
      uses.push(...[...options, ...byPlace.map(({ name }) => name)].map((option) => `${name} ${option}`));
    }
  }
  return uses;
}

describeSince7('the scripts', () => {
  it('are read by a check that finds newer commands and options', async () => {
    const lua = `
      redis.call('ZADD', key, 'GT', math.max(a, b), owner) redis.call('ZADD', key, 'NX', 1, owner)
      redis.call(a == '0' and 'GETDEL' or 'GET', key) redis.pcall('GETEX', key)
      redis.call('LPOP', name(a, b)) redis.call('LPOP', key, 2)
      redis.pcall('PEXPIRE', key, 1, 'gt')`;
    expect(await newerUsesIn(lua)).toEqual(['ZADD GT', 'GETDEL', 'LPOP count', 'PEXPIRE GT']);
  });

  it('need nothing that came after Redis 6.0', async () => {
    const files = readdirSync(LUA_DIR, { recursive: true, encoding: 'utf8' }).filter((f) =>
      f.endsWith('.lua'),
    );
    const lua = files.map((file) => readFileSync(LUA_DIR + file, 'utf8').replace(/--.*/g, '')).join('\n');
    expect(callsIn(lua).length).toBeGreaterThan(50);
    expect(await newerUsesIn(lua)).toEqual([]);
  });
});
