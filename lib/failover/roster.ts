import type { Redis } from 'ioredis';
import { real } from '../common/clock.js';
import { messageOf } from '../common/errors.js';
import type { Connection } from '../store/connection/connection.js';
import { within } from '../store/connection/delay.js';
import {
  closedFault,
  isLoginFailure,
  isPassing,
  isRedirection,
  isReply,
  replyFault,
  withoutArguments,
} from '../store/faults.js';
import { rosterKey } from '../store/key-names.js';
import { type Script, scriptOf, SCRIPTS } from '../store/scripts.js';
import { StoreError } from '../store/store-error.js';
import type { FailoverPolicy } from './policy.js';

export type PauseReason = 'missing' | 'unrelated' | 'young' | 'members';

/** The reply of `lua/roster.lua`. */
export interface RosterView {
  readonly identity: string;
  readonly state: 'open' | PauseReason;
  readonly opensIn: number;
  /** The labels of the members that have yet to check in. */
  readonly awaited: readonly string[];
  /** When this process's entry was made. It changes if the process was dropped and added again. */
  readonly joinedAt: string;
  readonly replicas: number;
  /** The other members, each as `<process>,<lease>,<label>`. */
  readonly members: readonly string[];
  /** Tells rosters apart: it changes with the identity, and when the roster is lost and made again. */
  readonly name: string;
  /** When the request was sent. */
  readonly sentAt: number;
  /** How long ago the identity was first seen. */
  readonly age: number;
  readonly run: string;
  readonly predecessor: string | undefined;
  /** The slot of the roster that has answered. */
  readonly slot: number;
}

export interface RosterSettings extends FailoverPolicy {
  readonly prefix: string;
  readonly process: string;
  readonly label: string;
  readonly storeTimeout: number;
}

/** Where a master's roster is: in its highest slot, or in the `spare` one while that slot migrates. */
export interface RosterLocation {
  readonly address: string;
  readonly slot: number;
  readonly spare?: number;
}

/** The identity on which a process has recovered, and what the roster there last said about the pause. */
export interface Recovered {
  readonly identity: string;
  /** `opensIn` is 0 once grants are open. */
  readonly told?: { readonly slot: number; readonly opensIn: number };
}

interface CheckIn {
  /** Without it the process joins and reads the roster, but is still waited for. */
  readonly recovered?: Recovered;
  /** The roster that the process read last. Its members are written into any other. */
  readonly last?: RosterView;
  /** How many replicas to `WAIT` for. */
  readonly replicas?: number;
}

/** The endpoint lacks something that the protection needs. Unlike other faults, this does not pass by itself. */
export class Unsupported extends StoreError {
  constructor(reason: string, cause?: unknown) {
    super(`safeFailover cannot work here: ${reason}`, 'refused', false, cause);
  }
}

export const NOT_CONNECTED = new StoreError('not connected to Redis yet', 'transient', false);

export const SEVERAL_SERVERS =
  'this endpoint spreads keys over several servers, and hides which of them has failed over';
export const WITHOUT_PROTECTION =
  'Locks work, but a failover or restart of Redis can let a second holder in before the first is told';

type Action = 'check' | 'leave' | 'try';
// prettier-ignore
type Reply = [string, RosterView['state'], number, string[], string, number, string, number, string, string, string?];

// WAIT blocks the connection that the locks use.
const LONGEST_WAIT = 500;
// The members of an older roster have lapsed, or checked in on a later one. STALE_AFTER in the script.
const LONGEST_MEMORY = 60_000;
const LONGEST_LABEL = 64;
// Only a refusal of the script, its key or a command in it is final. Any other error of a proxy may pass.
const LACKING = /\b(UNFIT|NOPERM|WRONGTYPE|ACL)\b|unknown command|script/i;
// These stop the locks' own writes too, so there is no reason to go without the protection.
const NO_WRITES = /\b(OOM|MISCONF)\b|killed/;

/** How the roster names this process in the log lines of others. */
export function labelOf(instanceName: string): string {
  return `${instanceName.replace(/[^\w.-]/g, '_').slice(0, LONGEST_LABEL)}/${process.pid}`;
}

const sealed: Script[] = [];

/** The script with `lua/guard.lua` before it, which refuses to run on another master than the one named. */
export function seal({ source, id }: Script): Script {
  return (sealed[id] ??= scriptOf(`${SCRIPTS.guard.source}\n${source}`, id));
}

/** Runs `lua/roster.lua`. A roster is a hash on each master that lists the processes that may hold locks there. Each call rejects with a `StoreError`. */
export class Rosters {
  constructor(
    private readonly connection: Connection,
    readonly settings: RosterSettings,
  ) {}

  /** Under a strict policy, it rejects if the replicas do not acknowledge. */
  checkIn(location: RosterLocation, { recovered, last, replicas = 0 }: CheckIn): Promise<RosterView> {
    const { strict } = this.settings;
    const sentAt = real.now();
    const { identity, told } = recovered ?? {};
    // A strict policy needs no memory, as its pause outlasts every holder.
    const known = last && !strict && sentAt - last.sentAt < LONGEST_MEMORY ? last : undefined;
    return this.ask(location, async (node, slot) => {
      // A roster that is new on the same master, after a slot migration or an eviction, need not start a new pause.
      const vouches = told && (told.slot !== slot || (told.opensIn === 0 && !strict));
      // Sent together, as WAIT covers only what was written through its own socket.
      const [reply, wait] = await Promise.allSettled([
        this.run(node, slot, 'check', identity, vouches ? told.opensIn : undefined, known),
        replicas > 0 && this.wait(node, replicas),
      ]);
      if (reply.status === 'rejected' && (isReply(reply.reason) || wait.status !== 'rejected'))
        throw reply.reason;
      if (wait.status === 'rejected' && (strict || reply.status === 'rejected')) throw wait.reason;
      return viewOf((reply as PromiseFulfilledResult<unknown>).value, slot, sentAt);
    });
  }

  async leave(location: RosterLocation): Promise<void> {
    await this.ask(location, (node, slot) => this.run(node, slot, 'leave'));
  }

  /** Tries everything that a check-in needs, and writes nothing. */
  async dryRun(location: RosterLocation): Promise<void> {
    await this.ask(location, (node, slot) => this.run(node, slot, 'try'));
  }

  /** Some keys of a proxy have not shown where they lead, so there may be shards that the roster does not cover. */
  get mayHaveShards(): boolean {
    return this.connection.endpoint.incomplete === true;
  }

  /** Whether the master's roster is still at this location, by this connection's slot map. */
  isCurrent({ address, slot }: RosterLocation): boolean {
    return this.connection.slotOwners.lastIndexOf(address) === slot;
  }

  /** For a connection that leads to a deposed master. */
  reconnect({ slot }: RosterLocation): void {
    this.connection.reset(slot);
  }

  private async wait(node: Redis, replicas: number): Promise<void> {
    const timeout = Math.min(Math.ceil(this.settings.storeTimeout / 3), LONGEST_WAIT);
    const lack = (problem: string): StoreError => {
      const message = `safeFailover needs the connected replicas to know of this process, but ${problem}`;
      return new StoreError(message, 'transient', false);
    };
    const count = await node.wait(replicas, timeout).catch((error: unknown) => {
      throw isReply(error) ? error : lack('the connection closed on WAIT');
    });
    if (count < replicas) throw lack(`only ${count} of ${replicas} acknowledged that within ${timeout} ms`);
  }

  private run(
    node: Redis,
    slot: number,
    action: Action,
    identity = '-',
    vouched?: number,
    known?: RosterView,
  ): Promise<unknown> {
    const { prefix, process, label, lease, strict, doubtfulPause, leastUptime } = this.settings;
    const key = rosterKey(prefix, this.connection.clustered ? slot : this.connection.endpoint.rosterSlot);
    const policy = [lease, strict ? 1 : 0, doubtfulPause, leastUptime];
    const knowledge = [identity, vouched ?? '', known?.name ?? '', known?.members.join(' ') ?? ''];
    return node.call('eval', SCRIPTS.roster.source, 1, key, action, process, label, ...policy, ...knowledge);
  }

  /** Over the socket that the locks use, and straight to the node: a redirection would lead to another master's identity. */
  private async ask<T>(
    location: RosterLocation,
    question: (node: Redis, slot: number) => Promise<T>,
  ): Promise<T> {
    const { connection, settings } = this;
    const { address, slot, spare } = location;
    if (connection.endpoint.servers.size > 1) throw new Unsupported(SEVERAL_SERVERS);
    const node = connection.reaches(address) ? connection.nodeAt(address) : undefined;
    if (!node) throw connection.faultAt(slot) ?? NOT_CONNECTED;
    const answer = question(node, slot).catch((error: unknown) =>
      spare !== undefined && messageOf(error).startsWith('ASK ')
        ? question(node, spare)
        : Promise.reject(error),
    );
    try {
      return await within(settings.storeTimeout, answer, () => StoreError.timedOut(settings.storeTimeout));
    } catch (error) {
      const fault = this.faultOf(error, location);
      const silent = error instanceof StoreError && error.outage;
      if (silent || fault.message.includes('READONLY')) connection.reset(slot);
      else if (isRedirection(error) && !connection.clustered) connection.joinCluster();
      else connection.refreshSlots();
      throw fault;
    }
  }

  private faultOf(error: unknown, { slot, address }: RosterLocation): StoreError {
    const { connection, settings } = this;
    if (!isReply(error)) {
      return connection.faultAt(slot) ?? (error instanceof StoreError ? error : closedFault(address));
    }
    const text = messageOf(error);
    const agreed = /\bLEASE (\d+)/.exec(text)?.[1];
    if (agreed) {
      const message = `safeFailover is ${settings.lease} ms here, but ${agreed} ms in other processes; all must agree on it`;
      return new StoreError(message, 'disagreement', false);
    }
    const cause = withoutArguments(error);
    if (isPassing(text) || isLoginFailure(error) || NO_WRITES.test(text) || !LACKING.test(text))
      return replyFault(text, false, cause);
    return new Unsupported(/\bUNFIT (.*)/.exec(text)?.[1] ?? `Redis refused: ${text}`, cause);
  }
}

function viewOf(reply: unknown, slot: number, sentAt: number): RosterView {
  const [identity, state, opensIn, awaited, joinedAt, replicas, members, age, run, name, predecessor] =
    reply as Reply;
  return {
    identity,
    state,
    opensIn,
    awaited,
    joinedAt,
    replicas,
    members: members ? members.split(' ') : [],
    name,
    sentAt,
    age,
    run,
    predecessor: predecessor ?? undefined,
    slot,
  };
}
