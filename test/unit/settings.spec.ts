import { parseSettings } from '../../lib/settings.js';

it('reads text, null and inherited getters as config files and classes give them', () => {
  class Options {
    fencing = ' TRUE ';
    waitTime = null;
    misspelt = undefined;
    replicas = { count: '2', timeout: null };
    get storeTimeout() {
      return '6s';
    }
  }
  expect(parseSettings(new Options())).toMatchObject({
    fencing: true,
    waitTime: 30_000,
    storeTimeout: 6000,
    replicas: { count: 2, timeout: 2000 },
  });
});

it('keeps the address out of the settings', () => {
  expect(JSON.stringify(parseSettings({ redis: 'redis://:hunter2@127.0.0.1' }))).not.toContain('hunter2');
});

it.each([
  [{ waitTime: 'soon' }, /^waitTime must be milliseconds .*; got "soon"$/],
  [{ onDeadlock: 'fail' }, /^onDeadlock must be one of wait, throw; got "fail"$/],
  [{ replicas: { count: 0 } }, /^replicas.count must be a whole number of 1 or more; got 0$/],
  [{ replicas: { count: 1, wait: 1 } }, /^there is no option "replicas.wait"/],
  [{ credentials: 'hunter2' }, /^credentials must be a function .*; got string$/],
  [{ replicas: 'redis://:hunter2@127.0.0.1' }, /^replicas must be \{ count, timeout \}; got string$/],
])('names the option and the cause, and no password, for %j', (options, message) => {
  expect(() => parseSettings(options)).toThrow(message);
});
