// Installs the packages of a folder with its own package.json. Heavy tools live in such folders,
// because a git install of this package installs every devDependency of the root.
import { execSync } from 'node:child_process';
import { unlessUpToDate } from './up-to-date.js';

process.chdir(process.argv[2]);
unlessUpToDate('node_modules/.inputs', ['package.json', 'package-lock.json'], () =>
  execSync('npm ci --include=dev --ignore-scripts --no-audit --no-fund', { stdio: 'inherit' }),
);
