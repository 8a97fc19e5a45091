import type { Redis } from 'ioredis';
import { messageOf } from '../common/errors.js';
import type { Connection } from '../store/redis/connection/connection.js';
import { within } from '../store/redis/connection/delay.js';
import { closedFault, isPassing, isReply, replyFault, withoutArguments } from '../store/redis/faults.js';
import { tagFor } from '../store/redis/key-slot.js';
import { SCRIPTS } from '../store/redis/scripts.js';
import { StoreError } from '../store/store-error.js';

export type Closure = 'missing' | 'unrelated' | 'young' | 'members';

/** The reply of `lua/roster.lua`. */
export interface RosterView {
  readonly identity: string;
  readonly state: 'open' | Closure;
  readonly opensIn: number;
  readonly awaited: number;
  /** It changes if the process was dropped, and so added again. */
  readonly joinedAt: string;
  readonly replicas: number;
  /** But for this process. */
  readonly members: readonly string[];
  /** How long ago the identity was first seen. */
  readonly age: number;
  readonly run: string;
  readonly predecessor: string | undefined;
  /** The slot of the roster that has answered. */
  readonly slot: number;
}

export interface RosterSettings {
  readonly prefix: string;
  readonly process: string;
  readonly lease: number;
  readonly storeTimeout: number;
}

/** A master, its highest slot, and the next one, which stands in while that migrates. */
export interface Place {
  readonly address: string;
  readonly slot: number;
  readonly spare?: number;
}

/** The identity on which a process has recovered, and what a roster has last told it there. */
export interface Standing {
  readonly identity: string;
  /** `opensIn` is 0 once grants are open. */
  readonly told?: { readonly slot: number; readonly opensIn: number };
}

type Action = 'check' | 'leave' | 'try';
type Reply = [string, RosterView['state'], number, number, string, number, string[], number, string, string?];

// WAIT holds up its connection.
const LONGEST_WAIT = 500;

/** Talks to the masters' rosters. Each call rejects with a `StoreError`. */
export class Rosters {
  constructor(
    private readonly connection: Connection,
    readonly settings: RosterSettings,
  ) {}

  /**
   * Without a standing it only looks, though it does join.
   * With `replicas`, it resolves only once that many have the roster as it is now.
   */
  checkIn(place: Place, standing?: Standing, replicas = 0): Promise<RosterView> {
    return this.ask(place, async (node, slot) => {
      const { identity, told } = standing ?? {};
      // A roster in another slot knows nothing of the one before it.
      const vouched = told && told.slot !== slot ? told.opensIn : undefined;
      // Together, as WAIT covers only what was written through its own socket.
      const [reply, wait] = await Promise.allSettled([
        this.run(node, slot, 'check', identity, vouched),
        replicas > 0 && this.wait(node, replicas),
      ]);
      if (reply.status === 'rejected' && (isReply(reply.reason) || wait.status !== 'rejected'))
        throw reply.reason;
      if (wait.status === 'rejected') throw wait.reason;
      return viewOf((reply as PromiseFulfilledResult<unknown>).value, slot);
    });
  }

  async leave(place: Place): Promise<void> {
    await this.ask(place, (node, slot) => this.run(node, slot, 'leave'));
  }

  /** Tries all that a check-in needs, but for its writes. */
  rehearse(place: Place): Promise<void> {
    return this.ask(place, async (node, slot) => {
      if (viewOf(await this.run(node, slot, 'try'), slot).replicas > 0) await this.wait(node, 0);
    });
  }

  /** Whether the roster is still where the place says, by this connection's own map. */
  isCurrent({ address, slot }: Place): boolean {
    return this.connection.slotOwners.lastIndexOf(address) === slot;
  }

  /** The connection leads to a master that has been replaced. */
  turnAway({ slot }: Place): void {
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

  private run(node: Redis, slot: number, action: Action, identity = '-', vouched?: number): Promise<unknown> {
    const { prefix, process, lease } = this.settings;
    const key = `redisson_lock_roster:${this.connection.clustered ? `{${tagFor(slot)}}` : ''}${prefix}`;
    return node.call('eval', SCRIPTS.roster.source, 1, key, action, process, lease, identity, vouched ?? '');
  }

  /** Over the socket that the locks use, and straight to the node: a redirection would lead to another master's identity. */
  private async ask<T>(place: Place, question: (node: Redis, slot: number) => Promise<T>): Promise<T> {
    const { connection, settings } = this;
    const { address, slot, spare } = place;
    if (connection.endpoint.servers.size > 1)
      throw unfit('this endpoint spreads keys over several servers, and hides which of them has failed over');
    const node = connection.reaches(address) ? connection.nodeAt(address) : undefined;
    if (!node)
      throw connection.faultAt(slot) ?? new StoreError('not connected to Redis yet', 'transient', false);
    const answer = question(node, slot).catch((error: unknown) =>
      spare !== undefined && messageOf(error).startsWith('ASK ')
        ? question(node, spare)
        : Promise.reject(error),
    );
    try {
      return await within(settings.storeTimeout, answer, () => StoreError.timedOut(settings.storeTimeout));
    } catch (error) {
      const fault = this.faultOf(error, place);
      const silent = error instanceof StoreError && error.outage;
      if (silent || fault.message.includes('READONLY')) connection.reset(slot);
      else connection.refreshSlots();
      throw fault;
    }
  }

  private faultOf(error: unknown, { slot, address }: Place): StoreError {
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
    if (isPassing(text)) return replyFault(text, false, cause);
    return unfit(/\bUNFIT (.*)/.exec(text)?.[1] ?? `Redis refused: ${text}`, cause);
  }
}

function unfit(reason: string, cause?: unknown): StoreError {
  return new StoreError(`safeFailover cannot work here: ${reason}`, 'refused', false, cause);
}

function viewOf(reply: unknown, slot: number): RosterView {
  const [identity, state, opensIn, awaited, joinedAt, replicas, members, age, run, predecessor] =
    reply as Reply;
  return {
    identity,
    state,
    opensIn,
    awaited,
    joinedAt,
    replicas,
    members,
    age,
    run,
    predecessor: predecessor ?? undefined,
    slot,
  };
}
