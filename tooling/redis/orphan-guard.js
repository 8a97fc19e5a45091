import { spawn } from 'node:child_process';

// Each line replaces the pid to kill. The input ends when this process does, even by SIGKILL.
const SCRIPT = `
while read -r line; do pid=$line; done
[ -z "$pid" ] || kill -KILL "$pid"
rm -rf "$1" || { sleep 1; rm -rf "$1"; }
`;

/** A small shell process that kills a server and removes its directory if this process ends first. */
export function guardAgainstOrphan(dir) {
  const guard = spawn('/bin/sh', ['-c', SCRIPT, 'redis-guard', dir], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  const exited = new Promise((resolve) => guard.once('exit', resolve).once('error', resolve));
  guard.stdin.on('error', () => {});
  const tell = (line) => guard.stdin.writable && guard.stdin.write(`${line}\n`);

  return {
    watch(child) {
      tell(child.pid ?? '');
      // The pid may be given to another process.
      child.once('exit', () => tell(''));
    },
    async cleanUp() {
      guard.stdin.end();
      await exited;
    },
  };
}
