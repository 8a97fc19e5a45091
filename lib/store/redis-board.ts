import type { Redis } from 'ioredis';
import { messageOf } from '../common/errors.js';
import type { LockDirectory } from './lock-store.js';
import {
  LIFE_OF_A_NOTICE,
  type Posted,
  type Posting,
  type ProcessName,
  type Receipt,
  type ReportBoard,
} from './report-board.js';
import { StoreError } from './store-error.js';
import type { Connection } from './connection/connection.js';
import { connectionFault, isReply, withoutArguments } from './faults.js';
import { KeyNames, rosterKey } from './key-names.js';
import { type Script, SCRIPTS } from './scripts.js';

// What an ACL, a missing command or a key of another type says. A full server or a proxy's lost shard may pass.
const LASTING = /NOPERM|\bACL\b|executing the script can't|unknown (Redis )?command|TIME command|WRONGTYPE/i;
// No lock's key can have this byte, as it is not UTF-8.
const NO_TEXT = Buffer.of(0xff);

/**
 * Keeps reports in three hashes of one slot. It goes past the batcher, which would take a failure for an outage, and
 * behind a proxy past the locks' connection, where a shard that stands still would hold up every reply.
 */
export class RedisBoard implements ReportBoard {
  private readonly names: KeyNames;
  private readonly introduced = new Map<string, ProcessName>();

  constructor(
    private readonly connection: Connection,
    private readonly directory: LockDirectory,
    prefix: string,
  ) {
    // The same names on every kind of endpoint, always in one slot.
    this.names = new KeyNames(prefix, 'slots');
  }

  async post(clientId: string, posting: Posting | undefined, heard: string[]): Promise<Receipt> {
    const { life = 0, holds = '', waits = '' } = posting ?? {};
    const [at, ...notices] = await this.run<[number, ...string[]]>(
      SCRIPTS['report-post'],
      ['holds', 'waits', `notices:${clientId}`],
      [clientId, String(life), holds, waits, ...heard],
    );
    return { at, notices };
  }

  async read(parts: 'all' | 'waits'): Promise<Posted[]> {
    // Waits for a connection that is still on its way.
    if (!this.connection.ready) await this.directory.inspect('?');
    const rows = await this.run<[string, number, number, string, string][]>(
      SCRIPTS['report-read'],
      ['holds', 'waits'],
      [parts],
    );
    return rows.map(([clientId, at, age, holds, waits]) => ({ clientId, at, age, holds, waits }));
  }

  async notify(clientId: string, notice: string): Promise<void> {
    const args = [clientId, notice, String(LIFE_OF_A_NOTICE)];
    await this.run(SCRIPTS['report-notify'], [`notices:${clientId}`], args);
  }

  introduce(clientId: string, name: ProcessName): void {
    this.introduced.set(clientId, name);
  }

  /** With `safeFailover`, every process is on the roster of every master, so that of the reports' master will do. */
  async processes(): Promise<ReadonlyMap<string, ProcessName>> {
    const { clustered, slotOwners, endpoint } = this.connection;
    // A sharding proxy has no roster, and a shard that stands still would hold up the reports.
    if (endpoint.servers.size > 1) return this.introduced;
    const roster = rosterKey(
      this.names.prefix,
      clustered ? slotOwners.lastIndexOf(this.address) : endpoint.rosterSlot,
    );
    const rows = await this.send<[string, string, number][]>(SCRIPTS['report-members'], [roster], []).catch(
      () => [],
    );
    const members = rows.map(([clientId, instance, pid]) => [clientId, { instance, pid }] as const);
    return new Map([...members, ...this.introduced]);
  }

  /** Of the master that has the reports. */
  private get address(): string {
    const { connection, names } = this;
    return connection.addressOf(connection.slotOf(names.reports('times'))) ?? '';
  }

  /** The times always come first, as a proxy picks the shard by the first key. */
  private run<T>(script: Script, parts: string[], args: string[]): Promise<T> {
    const { names } = this;
    const keys = ['times', ...parts].map((part) => {
      const name = names.reports(part);
      // With a prefix such as '', any text could be a lock's name.
      return name.startsWith(names.prefix) ? Buffer.concat([Buffer.from(name), NO_TEXT]) : name;
    });
    return this.send(script, keys, args);
  }

  private async send<T>({ source }: Script, keys: (string | Buffer)[], args: string[]): Promise<T> {
    const { connection } = this;
    // A Cluster's own client follows a slot that moves.
    const send = (node: Redis): Promise<unknown> =>
      (connection.clustered ? connection.client : node).call('eval', source, keys.length, ...keys, ...args);
    try {
      return (await connection.ask(this.address, send, 'script')) as T;
    } catch (error) {
      const text = messageOf(error);
      if (!isReply(error)) throw new StoreError(connectionFault(error).message, 'transient', false);
      const fault = LASTING.test(text) ? 'refused' : 'transient';
      throw new StoreError(`Redis refused: ${text}`, fault, false, withoutArguments(error));
    }
  }
}
