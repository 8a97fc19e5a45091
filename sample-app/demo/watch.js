import { setTimeout as sleep } from 'node:timers/promises';

/** Calls `read` again and again while `work` runs, and once after. Times count from the start. */
export async function watch(work, read) {
  const startedAt = performance.now();
  const samples = [];
  const sample = async () => samples.push({ value: await read(), time: performance.now() - startedAt });
  let running = true;
  const stop = () => (running = false);
  work.then(stop, stop);
  while (running) await Promise.all([sample(), sleep(20)]);
  await sample();
  return { result: await work, samples };
}
