import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm, symlink, unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { CACHE_DIR } from '../../../tooling/redis/cache.js';
import { run } from '../../../tooling/redis/run.js';

export const FIRST = '2e22793';
/** The last commit in which `safeFailover` was off by default. */
export const PREVIOUS = 'b59d97e';

/** The source and build of a release. Being inside the repository, it finds the same node_modules. */
export const folderOf = (commit) => join(CACHE_DIR, `release-${commit}`);

export async function buildRelease(commit) {
  if (existsSync(folderOf(commit))) return;
  await mkdir(CACHE_DIR, { recursive: true });
  // Built aside and renamed into place, so that a build that was cut short is never used.
  const workDir = await mkdtemp(`${folderOf(commit)}-`);
  try {
    const archive = ['archive', '--output', join(workDir, 'source.tar'), commit];
    await run('git', archive, { cwd: join(CACHE_DIR, '..') }).catch((cause) => {
      throw new Error(`Cannot read commit ${commit}. In a shallow clone, run: git fetch --unshallow`, {
        cause,
      });
    });
    await run('tar', ['-xf', 'source.tar'], { cwd: workDir });
    // The build reads a file from there by its path.
    await symlink(join(CACHE_DIR, '../node_modules'), join(workDir, 'node_modules'));
    await run(process.execPath, ['tooling/build.js'], { cwd: workDir });
    await unlink(join(workDir, 'node_modules'));
    await rename(workDir, folderOf(commit));
  } finally {
    await rm(workDir, { recursive: true, force: true });
  }
}
