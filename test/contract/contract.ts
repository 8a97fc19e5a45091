import { MODES, type StartPair } from './backends.js';
import { describeEvents } from './events.js';
import { describeExclusion } from './exclusion.js';
import { describeFairLock } from './fair.js';
import { describeFencing } from './fencing.js';
import { describeLeases } from './leases.js';
import { describeList, describeListWithoutScan } from './list.js';
import { describeMixedModes } from './mixed-modes.js';
import { describeOperations } from './operations.js';
import { describeReadWriteLock } from './read-write.js';
import { describeReentry } from './reentry.js';
import { describeScopes, describeScopesAcrossModes } from './scopes.js';
import { describeSemaphore } from './semaphore.js';
import { describeWeights } from './weights.js';
import { describeSeveralKeys } from './several-keys.js';
import { describeTickets, describeTicketsAcrossModes } from './tickets.js';

/** What every store promises, in every mode. */
export function describeContract(start: StartPair, { hasScan = true, hasProcessQueue = true } = {}) {
  describe.each(MODES)('in mode $mode', (modes) => {
    describeExclusion(start, modes);
    describeReentry(start, modes);
    describeLeases(start, modes);
    describeSeveralKeys(start, modes);
    describe('a scope', () => describeScopes(start, modes));
    describeOperations(start, modes);
    if (hasScan) describeList(start, modes);
    describeEvents(start, modes);
    describe('a ticket', () => describeTickets(start, modes));
  });
  if (!hasScan) describeListWithoutScan(start);
  describe('a fair lock', () => describeFairLock(start));
  describe('a read/write lock', () => describeReadWriteLock(start));
  describe('a semaphore', () => describeSemaphore(start));
  describe('weights, and permits that differ', () => describeWeights(start, hasProcessQueue));
  describe('mixed modes', () => describeMixedModes(start));
  describe('a scope', () => describeScopesAcrossModes(start));
  describe('a ticket', () => describeTicketsAcrossModes(start));
  describe('fencing', () => describeFencing(start));
}
