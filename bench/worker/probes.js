import { monitorEventLoopDelay, PerformanceObserver } from 'node:perf_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';

let stopWatching;

export const probes = {
  cpuMs() {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1000;
  },

  async heapBytes() {
    globalThis.gc();
    // Weak references and finalizers let go only between two collections.
    await nextTurn();
    globalThis.gc();
    const { heapUsed, arrayBuffers } = process.memoryUsage();
    return heapUsed + arrayBuffers;
  },

  watchPauses() {
    const delay = monitorEventLoopDelay({ resolution: 1 });
    let longestGcMs = 0;
    const noteCollections = (entries) => {
      for (const { duration } of entries) longestGcMs = Math.max(longestGcMs, duration);
    };
    const collections = new PerformanceObserver((list) => noteCollections(list.getEntries()));
    delay.enable();
    collections.observe({ entryTypes: ['gc'] });
    stopWatching = () => {
      noteCollections(collections.takeRecords());
      collections.disconnect();
      delay.disable();
      return { longestLoopDelayMs: delay.max / 1e6, longestGcMs };
    };
  },

  readPauses: () => stopWatching(),
};
