import { accessSync, constants, existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { DEBIAN_BINARY, isDebian, unpackDebianPackage } from './debian-package.js';
import { DOCKER_IMAGE, hasDocker } from './docker.js';
import { run } from './run.js';

let search;

/**
 * Finds or fetches a real server.
 * @returns {Promise<{ source: 'env' | 'path' | 'docker' | 'debian', binary?: string, description: string }>}
 */
export function findRedis() {
  return (search ??= findOrFetch());
}

/** Whether servers run from a local binary. Valid once findRedis() has run, in any process. */
export function hasBinary() {
  return localBinary() !== undefined;
}

export async function requireBinary(feature) {
  const { binary } = await findRedis();
  if (!binary) throw needsBinary(feature);
  return binary;
}

export function needsBinary(feature) {
  return new Error(`${feature} needs a local redis-server; Docker is not enough. ${installAdvice()}`);
}

async function findOrFetch() {
  const local = localBinary();
  if (local) return describe(local);
  if (await hasDocker()) return { source: 'docker', description: `${DOCKER_IMAGE} in Docker` };
  if (!isDebian()) throw new Error(`Found neither a Redis server nor Docker. ${installAdvice()}`);
  const binary = await unpackDebianPackage().catch((cause) => {
    throw new Error(`Could not fetch the Redis package. ${installAdvice()}`, { cause });
  });
  return describe({ source: 'debian', binary });
}

function localBinary() {
  const named = process.env.REDIS_SERVER_BIN;
  if (named) return { source: 'env', binary: named };
  const installed = onPath('redis-server') ?? onPath('valkey-server');
  if (installed) return { source: 'path', binary: installed };
  // Once it is there it beats Docker, which cannot run every suite.
  if (existsSync(DEBIAN_BINARY)) return { source: 'debian', binary: DEBIAN_BINARY };
}

function onPath(name) {
  const directories = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return directories.map((directory) => join(directory, name)).find(isExecutable);
}

function isExecutable(path) {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

async function describe({ source, binary }) {
  const origin = { env: 'REDIS_SERVER_BIN', path: 'PATH', debian: "the distribution's package" }[source];
  const banner = await run(binary, ['--version']).catch((cause) => {
    throw new Error(`Cannot run ${binary}, from ${origin}: ${cause.message}`, { cause });
  });
  const product = /valkey/i.test(banner) ? 'Valkey' : 'Redis';
  const version = /v=(\S+)/.exec(banner)?.[1] ?? 'of unknown version';
  return { source, binary, description: `${product} ${version}, from ${origin} (${binary})` };
}

function installAdvice() {
  if (process.platform === 'darwin') return 'Run: brew install redis';
  if (process.platform === 'win32') return 'Run: wsl --install (and work inside WSL)';
  if (isDebian()) return 'Run: sudo apt-get install redis-server';
  if (onPath('dnf')) return 'Run: sudo dnf install valkey';
  if (onPath('pacman')) return 'Run: sudo pacman -S valkey';
  if (onPath('zypper')) return 'Run: sudo zypper install redis';
  if (onPath('apk')) return 'Run: sudo apk add redis';
  return 'Install Redis, and put redis-server on PATH or name it in REDIS_SERVER_BIN.';
}
