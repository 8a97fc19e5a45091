// To a replica of 0.1.0, a ticket is a holder like any other. Later releases pass tickets to each other.
import { CONFLICTS, grantedTo, listed } from '../endpoints/support.js';
import { failure, track, uniqueKey } from '../support/async.js';
import { describeDeploy, PREVIOUS_OFF, PREVIOUS_ON } from './support/releases.js';

describeDeploy(({ startPair }) => {
  it.each(CONFLICTS)(
    'in mode $mode, the old replica waits until the resumed lock ends',
    async ({ hold, rival }) => {
      const { today, old } = await startPair();
      const key = uniqueKey('a{b');
      const first = await today.acquire(key, hold);
      const waiting = track(old.acquire(key, rival));
      const ticket = await first.detach('10m');
      expect(await old.tryAcquire(key, rival)).toBeNull();
      expect(await old.inspect(key)).toMatchObject({
        mode: hold.mode ?? 'exclusive',
        holders: [{ count: 1 }],
      });
      expect(await listed(old, key)).toEqual([key]);
      const second = await today.resume(ticket);
      expect(waiting.settled).toBe(false);
      await second.release();
      await (await waiting).release();

      const forced = await today.withLock(key, (lock) => lock.detach('10m'), hold);
      expect(await old.forceRelease(key)).toBe(true);
      expect((await failure(today.resume(forced))).reason).toBe('spent-ticket');
    },
  );

  it('an old reader leaves a detached read alone, and a weight is counted in full', async () => {
    const { today, old } = await startPair();
    const [shared, pool] = [uniqueKey(), uniqueKey()];
    const permit = { mode: 'semaphore', permits: 3 } as const;
    const tickets = [
      await today.withLock(shared, (lock) => lock.detach('10m'), { mode: 'read' }),
      await today.withLock(pool, (lock) => lock.detach('10m'), { ...permit, weight: 2 }),
    ];
    await old.withLock(shared, () => {}, { mode: 'read' });
    expect(
      await old.withLock(pool, () => old.tryAcquire(pool, { ...permit, reentrant: false }), permit),
    ).toBeNull();
    for (const ticket of tickets) await (await today.resume(ticket)).release();
    expect([await old.inspect(shared), await old.inspect(pool)]).toEqual([null, null]);
  });
});

describeDeploy(
  ({ start }) => {
    it.each(CONFLICTS)(
      "in mode $mode, the second resumes the first's ticket, once",
      async ({ hold, rival }) => {
        const [first, second] = await start();
        const keys = ['plain', 'a{b'].map(uniqueKey);
        const fencing = !['read', 'semaphore'].includes(hold.mode ?? '');
        const lock = await first.acquire(keys, { ...hold, fencing, maxHoldTime: '1h' });
        const tokens = lock.fencingTokens;
        const ticket = await lock.detach('10m');
        const resumed = await second.resume(ticket);
        expect(resumed.keys).toEqual(lock.keys);
        for (const [key, token] of tokens) expect(resumed.fencingTokens.get(key)).toBeGreaterThan(token);
        expect(tokens.size).toBe(fencing ? keys.length : 0);
        expect((await failure(first.resume(ticket))).reason).toBe('spent-ticket');
        expect(await grantedTo(first, keys, rival)).toEqual([]);
        await (await first.resume(await resumed.detach('10m'))).release();
        expect(await grantedTo(second, keys, rival)).toEqual(keys);
      },
    );
  },
  [PREVIOUS_OFF, PREVIOUS_ON],
);
