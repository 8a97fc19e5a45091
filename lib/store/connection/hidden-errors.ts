import type { Redis } from 'ioredis';
import { isBadCertificate } from '../faults.js';

type Maker = (...args: unknown[]) => Redis;

/** ioredis asks for slots and for a master over clients of its own, and reports their errors only as a closed connection. */
export function reportBadCertificates(node: Redis, report: (error: unknown) => void): void {
  const { connector } = node as unknown as { connector: object };
  for (const [owner, name] of [
    [node, 'duplicate'],
    [connector, 'connectToSentinel'],
  ] as [Record<string, Maker>, string][]) {
    const make = owner[name]?.bind(owner);
    if (make)
      owner[name] = (...args) =>
        make(...args).on('error', (error) => isBadCertificate(error) && report(error));
  }
}
