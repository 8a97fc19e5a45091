import { fork } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { closeAfterTest } from './apps.js';
import { track } from './async.js';

const SCRIPT = fileURLToPath(new URL('../faults/app-process.js', import.meta.url));

/** Starts an application in a child process. `options` has `redis` (ioredis options) or `seeds` (a Cluster). */
export async function startAppProcess(options: object) {
  const child = fork(SCRIPT, [JSON.stringify(options)], {
    execArgv: [],
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
  });
  let stderr = '';
  child.stderr!.on('data', (text) => (stderr += text));
  const exited = track(
    new Promise<any>((resolve) => child.once('exit', (code, signal) => resolve({ code, signal, stderr }))),
  );
  const kill = async () => void (child.kill('SIGKILL'), await exited);
  closeAfterTest({ close: kill });

  const answerTo = (wanted: unknown) =>
    track(
      new Promise<any>((resolve, reject) => {
        child.on(
          'message',
          ({ id, value, error }: any) => id === wanted && (error ? reject(error) : resolve(value)),
        );
        void exited.then(() => reject(new Error(`The process ended. ${stderr}`)));
      }),
    );
  child.setMaxListeners(0);
  await answerTo('ready');

  let id = 0;
  return {
    exited,
    kill,
    signal: (name: NodeJS.Signals) => child.kill(name),
    closeApp: () => child.disconnect(),
    ask(action: 'acquire' | 'release' | 'isHeld' | 'block' | 'work', ...args: unknown[]) {
      child.send({ id: ++id, action, args });
      return answerTo(id);
    },
  };
}
