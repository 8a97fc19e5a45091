import { jest } from '@jest/globals';
import { Logger } from '@nestjs/common';
import type { LockSettings } from '../../lib/index.js';
import { LockTestKit } from '../../lib/addons/testing/index.js';
import { recordingLogger } from '../support/apps.js';

export const pass = (time: number) => jest.advanceTimersByTimeAsync(time);

/** Gives a function that starts three replicas in memory, on fake timers. */
export function useFakeTime() {
  beforeEach(() => void jest.useFakeTimers());
  afterEach(() => void jest.useRealTimers());
  return (settings: LockSettings = {}) => {
    const logger = recordingLogger();
    Logger.overrideLogger(logger);
    const kit = new LockTestKit({ instanceName: 'web', waitTime: Infinity, ...settings });
    const [a, b, c] = [kit.locks, kit.replica(), kit.replica()];
    const deadlocks: any[] = [];
    for (const locks of [a, b, c])
      locks.events$.subscribe((event) => event.type === 'deadlock' && deadlocks.push(event));
    return { kit, a, b, c, deadlocks, logs: logger.lines };
  };
}
