import { fail, type Finding, ok, warn } from './finding.js';
import type { Site } from './site.js';

// Redis words it differently in each version, and again in scripts.
const DENIED = /NOPERM|ACL failure|user executing the script/;

/** What the scripts call, each with the arguments behind the key. On an absent key, only RPUSH writes. */
// prettier-ignore
export const KEY_COMMANDS = [
  'EXISTS', 'DEL', 'RENAME KEY', 'PTTL', 'PEXPIRE 1', 'PERSIST', 'GET', 'SET v XX',
  'HSET f v f', 'HGET f', 'HMGET f', 'HGETALL', 'HEXISTS f', 'HDEL f', 'HLEN', 'HRANDFIELD',
  'RPUSH v', 'LPOP', 'LINDEX 0', 'LREM 0 v', 'ZADD XX 0 m', 'ZREM m', 'ZSCORE m', 'ZCOUNT 0 0', 'ZREMRANGEBYSCORE 0 0',
];

/** Locks work without these. */
const OPTIONAL = /^&|^\+(info|scan|wait|hrandfield|s?publish|s?subscribe|s?unsubscribe)$/;

/** Tries each command, key and channel. `ACL GETUSER` would need a permission that an application has not. */
export async function permissions(site: Site): Promise<Finding> {
  const { lock, names, connection } = site;
  if (isDenied(await site.inScript(['EXISTS', lock])) && isDenied(await site.inScript(['TIME'])))
    return fail(`missing +eval or ~${names.prefix}*, and no more can be tried without`);

  const missing = new Set<string>();
  const need = async (rule: string, reply: Promise<unknown>): Promise<void> =>
    void (isDenied(await reply) && missing.add(rule));
  const needInScript = (name: string, ...args: string[]): Promise<void> =>
    need(`+${name.toLowerCase()}`, site.inScript([name, ...args]));

  await need('+evalsha', site.send('evalsha', ['0'.repeat(40), '1', lock]));
  await needInScript('TIME');
  await needInScript('INFO', 'replication');
  for (const [name, ...args] of KEY_COMMANDS.map((command) => command.split(' '))) {
    if (name === 'RPUSH' && (await whyNotTried(site))) continue;
    await needInScript(name!, lock, ...args.map((arg) => (arg === 'KEY' ? lock : arg)));
  }
  await need('+scan', site.directly('scan', '0', 'COUNT', '1'));
  await need('+wait', site.directly('wait', '0', '1'));

  const patternOf = (name: string): string => `${name.slice(0, name.indexOf(site.key))}*`;
  for (const key of [...site.keys, names.readScope(lock)])
    await need(`~${patternOf(key)}`, site.send('eval', ['return 0', '2', lock, key]));

  const sharded = connection.sharded ? 's' : '';
  for (const channel of [names.channel(lock), names.readWriteChannel(lock)]) {
    // Redis looks at the channel only once the command is allowed.
    const note = (command: string, reply: unknown): unknown =>
      isDenied(reply) &&
      missing.add(/channel/.test(String(reply)) ? `&${patternOf(channel)}` : `+${command}`);
    note(`${sharded}publish`, await site.inScript([`${sharded}publish`, channel, '0']));
    note(`${sharded}subscribe`, await site.directly(`${sharded}subscribe`, channel));
  }
  await need(`+${sharded}unsubscribe`, site.directly(`${sharded}unsubscribe`, names.channel(lock)));

  if (missing.size === 0) return ok('none is missing');
  const rules = [...missing];
  const untried = missing.has('+del') ? '; +rpush cannot be tried without +del' : '';
  return (rules.every((rule) => OPTIONAL.test(rule)) ? warn : fail)(`missing ${rules.join(' ')}${untried}`);
}

/** Nothing is written where it could not be deleted again. */
export async function whyNotTried(site: Site): Promise<string | undefined> {
  const reply = await site.inScript(['DEL', site.lock]);
  return reply instanceof Error ? `not tried, as it needs DEL in a script: ${reply.message}` : undefined;
}

function isDenied(reply: unknown): boolean {
  return reply instanceof Error && DENIED.test(reply.message);
}
