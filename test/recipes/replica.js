import { fork } from 'node:child_process';
import { once } from 'node:events';

/** Starts the app in a process of its own. `ready` resolves once it has booted. */
export function startReplica(env, main = 'main') {
  const child = fork(new URL(`app/${main}.js`, import.meta.url), {
    env: { ...process.env, ...env },
    execArgv: [],
    stdio: ['pipe', 'pipe', 'inherit', 'ipc'],
  });
  const exited = once(child, 'exit');
  let output = '';
  child.stdout.on('data', (text) => (output += text));
  const waiting = new Map();
  child.on('message', (answer) => waiting.get(answer.id)(answer));

  async function answerTo(id) {
    const answered = new Promise((resolve) => waiting.set(id, resolve));
    const { value, error } = await Promise.race([
      answered,
      exited.then(() => ({ error: 'The replica ended.' })),
    ]);
    if (error !== undefined) throw new Error(error);
    return value;
  }

  return {
    ready: answerTo(0),
    get stalled() {
      return output.includes('stalled');
    },
    ask(command, ...args) {
      const id = waiting.size;
      child.send({ id, command, args });
      return answerTo(id);
    },
    resume: () => child.stdin.write('.'),
    async stop() {
      child.kill('SIGKILL');
      await exited;
    },
  };
}
