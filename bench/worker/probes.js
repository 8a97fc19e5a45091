import { setImmediate as nextTurn } from 'node:timers/promises';
import { watchPauses } from './pauses.js';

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

  /** Of the whole process, as the heap of the main thread leaves out those of the others. */
  async residentBytes() {
    await probes.heapBytes();
    return process.memoryUsage.rss();
  },

  watchPauses,
};
