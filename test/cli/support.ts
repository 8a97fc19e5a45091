import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { closeAfterTest } from '../support/apps.js';
import { uniqueKey } from '../support/async.js';

export const BIN = fileURLToPath(new URL('../../dist/esm/addons/cli/bin.js', import.meta.url));

/** Whatever a terminal would act on or hide, but for the end of a line. */
export const UNSAFE = /(?!\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/u;

export function startProgram(program: string, args: string[], env: object = {}) {
  // Not this process's environment, whose REDIS_URL may be a server that no test has started.
  const child = spawn(program, args, { env: { PATH: process.env.PATH, ...env } });
  const seen = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (seen.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (seen.stderr += text));
  const ended = once(child, 'close').then(([code]) => ({ code, ...seen }));
  closeAfterTest({ close: async () => void (child.kill('SIGKILL'), await ended) });
  return { child, seen, ended };
}

export const startCommand = (args: string[], env?: object) =>
  startProgram(process.execPath, [BIN, ...args], env);

export const command = (args: string[], env?: object) => startCommand(args, env).ended;

export async function asJson(args: string[]) {
  const { stdout, ...rest } = await command([...args, '--json']);
  return { ...rest, stdout, value: JSON.parse(stdout) };
}

/** The cells of each line. */
export const rowsOf = (text: string) =>
  text
    .trimEnd()
    .split('\n')
    .map((line) => line.split(/ {2,}/));

const keysOn = async (servers) => (await Promise.all(servers.map(({ admin }) => admin.keys('*')))).flat();

/** Runs the doctor. Gives each check as `status: detail`, and those that are not ok apart. It also sees that nothing is left. */
export async function examine(url: string, servers, ...args: string[]) {
  const before = await keysOn(servers);
  const { code, value, stderr } = await asJson(['doctor', '--redis', url, ...args]);
  expect(await keysOn(servers)).toEqual(before);
  expect({ stderr, ok: value.ok }).toEqual({ stderr: '', ok: code === 0 });
  const named = (status: string) =>
    value.checks.filter((each) => each.status === status).map(({ check }) => check);
  const checks = Object.fromEntries(
    value.checks.map(({ check, status, detail }) => [check, `${status}: ${detail}`]),
  );
  return { code, checks, failed: named('fail'), warned: named('warn') };
}

export async function addUser(servers, rules: string[]) {
  const name = uniqueKey('user').replace(':', '-');
  for (const { admin } of servers)
    await admin.acl('SETUSER', name, 'on', '>hunter2', 'resetchannels', ...rules);
  return `${name}:hunter2@`;
}
