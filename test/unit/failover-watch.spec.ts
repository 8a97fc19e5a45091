// A process that stands still through a failover must not take the time that has passed for the old master's.
import { jest } from '@jest/globals';
import { real } from '../../lib/common/clock.js';
import { RELEASED } from '../../lib/store/answers.js';
import { FailoverWatch } from '../../lib/store/failover-watch.js';

afterEach(() => jest.restoreAllMocks());

function start() {
  const stage: any = { now: 0, resent: [] };
  jest.spyOn(real, 'now').mockImplementation(() => stage.now);
  jest.spyOn(real, 'setInterval').mockImplementation((look) => ((stage.look = look), { unref() {} }) as any);
  const connection: any = {
    slotOwners: [''],
    slotOf: () => 0,
    addressOf: () => '',
    reaches: () => true,
    lookForNewMaster() {},
    listen: ({ onReady }) => (stage.connect = onReady),
  };
  const watch = new FailoverWatch([connection], 'lock:', { holder: undefined }, ({ key }) =>
    stage.resent.push(key),
  );
  stage.connect();
  /** Returns the function that answers it. */
  stage.release = (key: string) => {
    const reply = watch.remembering(
      connection,
      { key, owner: 'owner:1', mode: 'exclusive', permits: 0 },
      0,
      () => {},
    );
    return () => reply(RELEASED);
  };
  return stage;
}

it('keeps the releases before one whose answer lay unread for long', () => {
  const stage = start();
  stage.release('before')();
  const answer = stage.release('unread');
  stage.now += 10_000;
  answer();
  stage.connect();
  expect(stage.resent.sort()).toEqual(['before', 'unread']);
});

it.each([
  [1, ['old']],
  [2, []],
])('after two minutes and %d looks, sends again %j', (looks, resent) => {
  const stage = start();
  stage.release('old')();
  stage.now += 120_000;
  for (let look = 0; look < looks; look++) stage.look();
  stage.connect();
  expect(stage.resent).toEqual(resent);
});
