import { Logger } from '@nestjs/common';
import { toHttpException } from '../../lib/index.js';
import { LockTestKit } from '../../lib/addons/testing/index.js';
import { ownerOf, readTicket } from '../../lib/lock/tickets/ticket.js';
import { closeAfterTest } from '../support/apps.js';
import { aborted, failure } from '../support/async.js';

Logger.overrideLogger(false);

const start = () => closeAfterTest(new LockTestKit()).locks;
const encode = (text: string) => Buffer.from(text).toString('base64url');
const made = (terms: string, ...keys: string[]) => ['lt1', 'A'.repeat(22), encode(terms), ...keys].join('.');

// Tickets wait in queues while a deploy goes on.
it('reads the stored format', () => {
  const terms =
    '{"mode":"semaphore","permits":5,"weight":2,"strictPermits":false,"limitAfter":7,"keepBefore":0}';
  expect(readTicket(made(terms, 'YQ', 'Yg'))).toEqual({
    keys: ['a', 'b'],
    kind: { mode: 'semaphore', permits: 5, share: { weight: 2, strict: false } },
    fenced: false,
    limitAfter: 7,
    keepBefore: 0,
  });
  expect(readTicket(made('{"mode":"fair","fenced":true}', 'YQ')).fenced).toBe(true);
  // The SHA-256 of "abc" begins with ba7816bf8f01cfea414140de5dae2223b00361a39617.
  expect(ownerOf('abc')).toBe(`ba7816bf-8f01-cfea-4141-40de5dae2223:${0xb00361a39617}`);
});

it.each<[string, any]>([
  ['nothing', undefined],
  ['an object', { length: 1 }],
  ['a list', [made('{}', 'YQ')]],
  ['empty text', ''],
  ['50 MB', made('{}', 'A'.repeat(50e6))],
  ['a million keys', made('{}', 'YQ.'.repeat(1e6) + 'YQ')],
  ['a key that is too long', made('{}', encode('k'.repeat(4097)))],
  ['no key', made('{}', '')],
  ['a key that is no text', made('{}', '_w')],
  ['white space', `${made('{}', 'YQ')}\n`],
  ['terms that are no object', made('null', 'YQ')],
  ['an unknown mode', made('{"mode":"constructor"}', 'YQ')],
  ['a negative time', made('{"limitAfter":-1}', 'YQ')],
])('takes %s for the client’s mistake', async (_, text) => {
  const error = await failure(start().resume(text));
  expect(error).toMatchObject({ code: 'LOCK_KEY', fromRequest: true, key: undefined });
  expect(error.message).not.toContain('lt1');
  expect(toHttpException(error).getStatus()).toBe(400);
});

it('answers 409 for a used ticket, and keeps one good whose options were bad', async () => {
  const locks = start();
  const ticket = await locks.withLock('key', (lock) => lock.detach('1m'));
  for (const options of [{ mode: 'read' }, { leaseTime: 'soon' }, 'text'] as any[])
    expect((await failure(locks.resume(ticket, options))).code).toBe('LOCK_USAGE');
  await failure(locks.resume(ticket, { signal: AbortSignal.abort() }));
  await locks.resume(ticket);
  expect(toHttpException(await failure(locks.resume(ticket))).getStatus()).toBe(409);
});

it('carries the longest list of the longest keys, and odd ones', async () => {
  const locks = start();
  const longest = Array.from({ length: 1000 }, (_, i) => `${i}`.padEnd(4096, 'k')).sort();
  for (const keys of [longest, ['\0', 'a.b', '\uFEFFmark', '🔒'].sort()])
    expect((await locks.resume(await locks.withLock(keys, (lock) => lock.detach('1m')))).keys).toEqual(keys);
});

it('ends a resumed lock at the maxHoldTime of the first', async () => {
  const locks = start();
  const ticket = await locks.withLock('key', (lock) => lock.detach('1h'), { maxHoldTime: 1000 });
  const { signal } = await locks.resume(ticket, { maxHoldTime: '1h' });
  expect(await aborted(signal)).toMatchObject({ reason: 'max-hold-time' });
});
