import { once } from 'node:events';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { now } from '../clock.js';

const MARK_INTERVAL = 2;
const MARK = /"set" "chaos:mark:\S+" "([\d.]+)"/;
const OWNER = /[\da-f-]{36}:\d+/;
const GRANT_OR_RENEWAL = /lua\] "(?:HSET|ZADD|PEXPIRE|PEXPIREAT|SET)" "\{?lock:((?:\{\w+\})?\w+)/;

export const ownersIn = (text) => text.match(new RegExp(OWNER, 'g')) ?? [];

/** In the same Cluster slot, and so on the same master. */
export const markKeyBeside = (lock) => `chaos:mark:{${lock}}`;
export const isMarkKey = (key) => key.startsWith('chaos:mark:');

/**
 * Reads a master's MONITOR output for the grants and renewals that it made. Rising marks are written among them,
 * and replication keeps the order, so the last mark that reached the next master shows which ones were lost.
 */
export class WriteLog {
  #mark = 0;
  #owner;
  #markOfLastWrite = new Map();

  read(line) {
    if (!line.includes(' lua] ')) {
      this.#mark = Number(MARK.exec(line)?.[1] ?? this.#mark);
      return;
    }
    // An expiry names no owner, but its script has just looked the owner up.
    this.#owner = OWNER.exec(line)?.[0] ?? this.#owner;
    const key = GRANT_OR_RENEWAL.exec(line)?.[1];
    if (key) this.#markOfLastWrite.set(`${key} ${this.#owner}`, this.#mark);
  }

  /** "key owner" for each hold that was written after this mark. */
  writtenSince(mark) {
    return new Set([...this.#markOfLastWrite].filter(([, last]) => last >= mark).map(([hold]) => hold));
  }
}

/** Feeds the log from a server, until the server dies or the returned function is called. */
export async function follow(server, log, markKey) {
  const socket = connect(server.port, server.host);
  const lines = createInterface({ input: socket }).on('error', () => {});
  socket.write('MONITOR\r\n');
  await once(lines, 'line');
  lines.on('line', (line) => log.read(line));
  const marker = server.client({ retryStrategy: null });
  const mark = () => marker.set(markKey, now().toFixed(3)).catch(() => {});
  await mark();
  const timer = setInterval(mark, MARK_INTERVAL);
  return () => {
    clearInterval(timer);
    marker.disconnect();
    socket.destroy();
  };
}
