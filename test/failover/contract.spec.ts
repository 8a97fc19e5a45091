// The guard stands before every script, so each mode's scripts are run behind it.
import { MODES, type StartPair } from '../contract/backends.js';
import { describeExclusion } from '../contract/exclusion.js';
import { describeFencing } from '../contract/fencing.js';
import { describeSeveralKeys } from '../contract/several-keys.js';
import { sharedServer } from '../support/faults.js';
import { startMember } from './support.js';

const server = sharedServer();
const start: StartPair = async (settings) => {
  const member = async () =>
    (await startMember(server.url, [server], { ...settings, safeFailover: true })).locks;
  return Promise.all([member(), member()]);
};

describe.each(MODES)('in mode $mode', (modes) => {
  describeExclusion(start, modes);
  describeSeveralKeys(start, modes);
});
describe('fencing', () => describeFencing(start));
