import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { CACHE_DIR } from './cache.js';
import { run } from './run.js';

// redis-server itself holds only a service and a link to this package's redis-check-rdb.
const PACKAGE = 'redis-tools';
const INSTALL_DIR = join(CACHE_DIR, 'redis-debian');

export const DEBIAN_BINARY = join(INSTALL_DIR, 'redis-server');

export function isDebian() {
  return existsSync('/etc/debian_version');
}

/** Unpacks the distribution's Redis into the cache, without root, and returns the path of its launcher. */
export async function unpackDebianPackage() {
  if (existsSync(DEBIAN_BINARY)) return DEBIAN_BINARY;
  await mkdir(CACHE_DIR, { recursive: true });
  // Built aside and renamed into place, so that concurrent callers need no lock and never see half of it.
  const workDir = await mkdtemp(`${INSTALL_DIR}-`);
  try {
    const root = join(workDir, 'root');
    for (const archive of await download(workDir)) await run('dpkg', ['-x', archive, root]);
    await writeLauncher(root);
    await run(join(root, 'redis-server'), ['--version']);
    await rename(root, INSTALL_DIR);
  } catch (error) {
    if (!existsSync(DEBIAN_BINARY)) throw error;
  } finally {
    await rm(workDir, { recursive: true, force: true });
  }
  return DEBIAN_BINARY;
}

async function download(workDir) {
  const lists = join(workDir, 'lists');
  await mkdir(join(lists, 'partial'), { recursive: true });
  const settings = [`Dir::State::Lists=${lists}`, `Dir::Cache=${workDir}`, 'Debug::NoLocking=1'];
  const aptGet = (...args) =>
    run('apt-get', [...settings.flatMap((setting) => ['-o', setting]), ...args], { cwd: workDir });

  await aptGet('update');
  const plan = await aptGet('install', '--simulate', '--no-install-recommends', PACKAGE);
  const missing = [...plan.matchAll(/^Inst (\S+)/gm)].map(([, name]) => name);
  await aptGet('download', ...new Set([PACKAGE, ...missing]));
  return (await readdir(workDir)).filter((name) => name.endsWith('.deb')).map((name) => join(workDir, name));
}

async function writeLauncher(root) {
  // The one binary picks its role from the name that it is called by.
  await symlink('redis-check-rdb', join(root, 'usr/bin/redis-server'));
  const script = [
    '#!/bin/sh',
    'root=$(dirname "$0")',
    'for dir in "$root"/usr/lib/*-linux-* "$root"/lib/*-linux-*; do',
    '  export LD_LIBRARY_PATH="$dir${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"',
    'done',
    'exec "$root/usr/bin/redis-server" "$@"',
  ];
  await writeFile(join(root, 'redis-server'), `${script.join('\n')}\n`, { mode: 0o755 });
}
