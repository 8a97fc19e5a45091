import { jest } from '@jest/globals';
import { real } from '../../lib/common/clock.js';
import { RecentReleases } from '../../lib/store/recent-releases.js';
import { gate, until } from '../support/async.js';

afterEach(() => jest.restoreAllMocks());

function start(answer: () => Promise<boolean> = async () => true, clustered = false) {
  const sent: string[] = [];
  const recent = new RecentReleases(
    ({ key }) => (sent.push(key), answer()),
    () => true,
    () => clustered,
  );
  const release = (master: string, key: string, servedAt = real.now()) =>
    recent.add(master, { key, owner: 'owner:1', mode: 'exclusive', permits: 0 }, 0, servedAt);
  return { recent, release, sent };
}

it('sends again only what the replaced master had answered', () => {
  const { recent, release, sent } = start();
  release('replaced', 'a');
  release('healthy', 'b');
  recent.resendAll(['replaced']);
  expect(sent).toEqual(['a']);
});

it('gets to the oldest releases though each round is cut short by a reconnect', async () => {
  const reconnected = gate<boolean>();
  const { recent, release, sent } = start(() => reconnected.opened);
  for (let n = 0; n < 2048; n++) release('master', `${n}`);
  recent.resendAll();
  recent.resendAll();
  reconnected.open(true);
  await until(() => sent.length >= 2048);
  expect(new Set(sent.slice(0, 2048)).size).toBe(2048);
});

it('sends only a few at a time on a Cluster, the newest first', async () => {
  const answered = gate<boolean>();
  const { recent, release, sent } = start(() => answered.opened, true);
  for (let n = 0; n < 2048; n++) release('master', `${n}`);
  recent.resendAll();
  expect(sent.length).toBeLessThanOrEqual(64);
  expect(sent).toContain('2047');
  answered.open(true);
  await until(() => new Set(sent).size === 2048);
});

it('does not give up after a minute of sending for one refusal', async () => {
  let now = 0;
  jest.spyOn(real, 'now').mockImplementation(() => now);
  const { recent, release, sent } = start(async () => ((now += 100), sent.length !== 1000), true);
  for (let n = 0; n < 2048; n++) release('master', `${n}`);
  recent.resendAll();
  await until(() => new Set(sent).size === 2048);
  expect(sent.filter((key) => key === sent[999])).toHaveLength(2);
});

it('goes back to the newest once a master that could not serve yet does', async () => {
  const { recent, release, sent } = start(async () => sent.length > 64, true);
  for (let n = 0; n < 2048; n++) release('master', `${n}`);
  recent.resendAll();
  await until(() => sent.length === 2048 + 64);
  expect(sent.lastIndexOf('2047')).toBeLessThan(sent.indexOf('1900'));
});

it("forgets old releases for the master's own answers, and not for its successor's", () => {
  let now = 0;
  jest.spyOn(real, 'now').mockImplementation(() => now);
  const { recent, release, sent } = start();
  release('healthy', 'passed on');
  release('replaced', 'lost');
  now += 10_000;
  release('healthy', 'a');
  release('replaced', 'b', -Infinity);
  recent.resendAll();
  expect(sent.sort()).toEqual(['a', 'b', 'lost']);
});

it('keeps the newest when there are too many', async () => {
  const { recent, release, sent } = start();
  for (let n = 0; n < 10_000; n++) release('master', `${n}`.padEnd(4000));
  recent.resendAll();
  await until(() => sent.length > 3000);
  expect(sent.length).toBeLessThan(4500);
  expect(sent).toContain('9999'.padEnd(4000));
});
