import { MemoryStore } from '../../lib/addons/testing/memory/memory-store.js';
import { StoreError } from '../../lib/store/store-error.js';
import { aborted, failure, gate } from '../support/async.js';
import { timed } from '../support/faults.js';
import { routedStore, serviceOn } from '../support/routed-store.js';

/** Releases a lock as a hook does that runs after the module's own, and lets the first releases fail. */
async function shutDown(failures: number, shutdownTimeout: number) {
  const store: MemoryStore = routedStore(({ name, run, answer }) =>
    name === 'release' && failures-- > 0
      ? setImmediate(() => answer({ type: 'failed', error: StoreError.timedOut(1) }))
      : run(),
  );
  const locks = serviceOn(store, { shutdownTimeout });
  await locks.engine.settle();
  await locks.withLock('late', () => {});
  const { time } = await timed(() => locks.engine.close());
  return { time, left: await store.directory.inspect('late') };
}

describe('a release that fails in a late shutdown hook', () => {
  it('is sent again until it goes through', async () => {
    expect((await shutDown(3, 30_000)).left).toBeNull();
  });

  it('is left to expire at shutdownTimeout', async () => {
    const { time, left } = await shutDown(Infinity, 600);
    expect(left).not.toBeNull();
    expect(time).toBeLessThan(10_000);
  });
});

it('work that outlasts shutdownTimeout frees its lock if it stops on its signal, and else leaves it to expire', async () => {
  const store = new MemoryStore();
  const locks = serviceOn(store, { shutdownTimeout: 300 });
  const end = gate();
  const stopping = failure(locks.withLock('stops', ({ signal }) => aborted(signal)));
  const running = failure(locks.withLock('runs on', () => end.opened));
  const tornDown = await locks.acquire('torn down');
  tornDown.signal.addEventListener('abort', () => void tornDown.release().catch(() => {}));
  await locks.engine.settle();
  end.open();
  expect([(await stopping).reason, (await running).reason]).toEqual(['shutdown', 'shutdown']);
  await locks.engine.close();
  expect(await store.directory.inspect('stops')).toBeNull();
  for (const key of ['runs on', 'torn down']) expect(await store.directory.inspect(key)).not.toBeNull();
});
