import { closeSync, openSync, readSync, writeSync } from 'node:fs';

/**
 * A counter that processes share and that only the lock protects. Read before a Redis command and written
 * after it, it loses an update whenever two holders overlap, and it costs no second round trip.
 */
export function openFileCounter(path, flags = 'r+') {
  const file = openSync(path, flags);
  const bytes = Buffer.alloc(4);
  return {
    read() {
      readSync(file, bytes, 0, bytes.length, 0);
      return bytes.readInt32BE();
    },
    write(value) {
      bytes.writeInt32BE(value);
      writeSync(file, bytes, 0, bytes.length, 0);
    },
    close: () => closeSync(file),
  };
}
