import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { HOST } from './ports.js';
import { run } from './run.js';

let certificate;

/** One self-signed pair per process, so that a replica trusts its master. */
export function loopbackCertificate() {
  return (certificate ??= createCertificate());
}

async function createCertificate() {
  const dir = await mkdtemp(join(tmpdir(), 'redis-certificate-'));
  try {
    const args = [
      ['req', '-x509', '-nodes', '-days', '7'],
      ['-newkey', 'rsa:2048', '-keyout', 'key.pem', '-out', 'cert.pem'],
      ['-subj', '/CN=localhost', '-addext', `subjectAltName=DNS:localhost,IP:${HOST}`],
    ];
    await run('openssl', args.flat(), { cwd: dir });
    return {
      key: await readFile(join(dir, 'key.pem'), 'utf8'),
      cert: await readFile(join(dir, 'cert.pem'), 'utf8'),
    };
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}
