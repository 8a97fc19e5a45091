import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { CACHE_DIR } from './cache.js';
import { run } from './run.js';

/** Installs a server from conda-forge into the cache, once, and returns its binary. */
export async function condaBinary(program, version) {
  const prefix = join(CACHE_DIR, `${program}-${version}`);
  const binary = join(prefix, 'bin', program);
  if (existsSync(binary)) return binary;
  try {
    const channel = ['--override-channels', '--channel', 'conda-forge'];
    await run('micromamba', ['create', '--yes', '--prefix', prefix, ...channel, `${program}=${version}`], {
      env: { ...process.env, MAMBA_ROOT_PREFIX: join(CACHE_DIR, 'mamba') },
    });
  } catch (error) {
    await rm(prefix, { recursive: true, force: true });
    if (error.code !== 'ENOENT') throw error;
    throw new Error(`micromamba is not on PATH. Install it, so that ${program} ${version} can be fetched.`, {
      cause: error,
    });
  }
  return binary;
}
