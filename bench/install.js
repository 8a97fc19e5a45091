// Installs the peers, unless the versions that package.json names are there already.
import { execSync } from 'node:child_process';
import { installedVersion, peerVersions } from './harness/environment.js';

const isCurrent = Object.entries(peerVersions).every(([name, version]) => installedVersion(name) === version);
if (!isCurrent) {
  execSync('npm ci --no-audit --no-fund', { cwd: new URL('.', import.meta.url), stdio: 'inherit' });
}
