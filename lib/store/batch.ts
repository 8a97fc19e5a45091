import { real } from '../common/clock.js';
import { messageOf } from '../common/errors.js';
import { type Timed, Timer } from '../common/timer.js';
import type { Failed } from './answers.js';
import type { Reply } from './lock-store.js';
import { Pause, StoreError } from './store-error.js';
import type { Batcher } from './batcher.js';
import { timeToCatchUp } from './connection/delay.js';
import type { Endpoint } from './connection/endpoint.js';
import {
  closedFault,
  isCrossSlot,
  isOtherMaster,
  isRedirection,
  isReply,
  isUnknownScript,
  replyFault,
  withoutArguments,
} from './faults.js';
import type { Guard, Hindrance, Pass, Stage } from './guard.js';
import type { Layout, Operation } from './modes.js';
import type { Reader } from './replies.js';
import { witnessActionOf, withWitness } from './witness.js';

// Not a literal: V8 may take to making those in the old generation, where a dead one keeps its whole call alive.
export class Entry<Answer extends { type: string } = { type: string }> {
  /** Set for a renewal or an inspect that goes without the witness, as its slot migrates. */
  skipsWitness = false;

  constructor(
    public operation: Operation,
    /** Makes the operation again, for another kind of endpoint. `bare`: with the fewest keys, for a slot that migrates. */
    readonly build: (layout: Layout, bare: boolean) => Operation,
    readonly read: Reader<Answer>,
    readonly reply: Reply<Answer | Failed>,
  ) {}
}

// What `lua/witness.lua` replies to the update of an evicted lock.
const EVICTED = -1;
const FIRST_RESEND_DELAY = 25;
const LONGEST_RESEND_DELAY = 400;

/** One script call for many operations. It is sent again after passing faults, until its time is up. */
export class Batch implements Timed {
  /** How full it is, in plain operations. */
  size = 0;
  settled = false;
  previous: Batch | undefined = undefined;
  next: Batch | undefined = undefined;
  private readonly timer: Timer = new Timer(this);
  private deadline = Infinity;
  /** When the send that is under way began. */
  private sentAt: number | undefined = undefined;
  private withSource = false;
  private caughtUp = false;
  private resendDelay = FIRST_RESEND_DELAY;
  /** Whether an earlier send may have run. */
  private repeated = false;
  private fault: StoreError | undefined = undefined;
  private pass: Pass | undefined = undefined;
  /** What has used up some of its time, if the guard has held it back. */
  private hindrance: Hindrance | undefined = undefined;

  constructor(
    private readonly batcher: Batcher,
    /** What its entries were built and grouped for. */
    private readonly endpoint: Endpoint,
    readonly slot: number,
    private readonly stage: Stage,
    readonly entries: Entry[],
  ) {}

  /** False once the connection for which it was made has ended. */
  get sendable(): boolean {
    const { connection } = this.batcher;
    return connection.readyFor(this.slot) && connection.endpoint === this.endpoint;
  }

  send(): void {
    const { batcher } = this;
    const time = real.now();
    if (this.deadline === Infinity) this.deadline = time + batcher.timeout;
    batcher.scheduler.schedule(this.timer, this.deadline);
    this.sentAt = undefined;
    if (!batcher.connection.readyFor(this.slot)) return batcher.park(this);
    if (batcher.connection.endpoint !== this.endpoint) return this.regroup();
    if (this.stage && !this.getPass(batcher.guard!, time)) return;
    if (batcher.eviction.holdsBack(batcher.connection)) return batcher.park(this);
    this.sentAt = time;
    batcher.transmit(this);
  }

  /** The command's name and arguments. */
  toCall(): [name: string, args: string[]] {
    const { entries, withSource, batcher, pass } = this;
    const operations = entries.map(({ operation }) => operation);
    const { script: plain, keys } = operations[0]!;
    const witnessed =
      batcher.eviction.witnessing && !entries[0]!.skipsWitness ? withWitness(plain) : undefined;
    const script = pass ? pass.seal(witnessed ?? plain) : (witnessed ?? plain);
    const args = scriptArguments(
      withSource ? script.source : script.sha,
      operations,
      witnessed && batcher.layout.names.witness(keys[0]!),
      batcher.connection.sharded,
    );
    if (pass) args.push(pass.identities);
    return [withSource ? 'eval' : 'evalsha', args];
  }

  onReply(scriptReply: unknown, acknowledged = true): void {
    // First, as it can lose holds, whose listeners may close the store.
    const counts = this.pass?.valid() !== false;
    if (this.settled) return;
    if (!counts) {
      this.repeated = true;
      return this.send();
    }
    const { entries, repeated, batcher } = this;
    const unanswered: Entry[] = [];
    this.settle();
    entries.forEach((entry, index) => {
      const reply = entries.length === 1 ? scriptReply : (scriptReply as unknown[])[index];
      if (typeof reply !== 'string') {
        const answer = entry.read(
          (entry.skipsWitness ? this.withoutWitness(entry, reply) : reply) as never,
          repeated,
        );
        const needsReplicas = !acknowledged && (answer.type === 'granted' || answer.type === 'held');
        return entry.reply(
          needsReplicas ? { type: 'failed', error: batcher.onUnacknowledged(this.slot) } : answer,
        );
      }
      const error = replyFault(reply, true);
      if (error.fault !== 'transient') return entry.reply({ type: 'failed', error });
      this.fault = error;
      unanswered.push(entry);
    });
    if (unanswered.length === 0) return batcher.onAnswered(this.slot, acknowledged);
    // A script is not rolled back, so one that failed half way has run in part.
    this.repeated ||= !this.fault!.message.includes('READONLY');
    this.resendLater([unanswered]);
  }

  /** `ran`: the script went through, and the error is that of the `WAIT` behind it. */
  onError(error: unknown, ran = false): void {
    if (this.settled) return;
    const { connection } = this.batcher;
    const text = messageOf(error);
    this.sentAt = undefined;
    if (isUnknownScript(error)) {
      this.withSource = true;
      return this.send();
    }
    if (isReply(error)) {
      // A script catches the errors of its operations, so one for the whole call means that none of them ran.
      this.repeated ||= ran;
      this.fault = replyFault(text, ran, withoutArguments(error));
      if (isCrossSlot(error)) connection.stopMixingKeys();
      else if (isRedirection(error)) connection.joinCluster();
      else if (isOtherMaster(error)) this.batcher.guard!.onOtherMaster(this.slot, connection);
      if (connection.endpoint !== this.endpoint) {
        this.fault = undefined;
        return this.send();
      }
    } else {
      this.repeated = true;
      this.fault = connection.faultAt(this.slot) ?? closedFault(connection.addressOf(this.slot));
    }
    // ioredis answers TRYAGAIN by asking a random node, so it may report only the redirection that followed.
    const migrating = /TRYAGAIN|redirections/.test(text);
    const forbidden = text.includes('NOPERM');
    // The forbidden key may be the witness.
    if (forbidden && this.batcher.eviction.witnessing) void this.batcher.eviction.look();
    // Redis checks a script's keys together, so one that is forbidden or migrating fails the others too.
    const split =
      (migrating && this.dropOptionalKeys()) || ((migrating || forbidden) && this.entries.length > 1);
    if (!split && this.fault.fault !== 'transient') return this.fail(this.fault);
    this.settle();
    this.resendLater(split ? this.entries.map((entry) => [entry]) : [this.entries]);
  }

  onTimer(): void {
    if (real.now() < this.deadline) return this.send();
    const more = this.caughtUp ? 0 : timeToCatchUp(this.deadline, this.batcher.timeout);
    // The reply may be in the socket, unread.
    if (more === 0) return void real.setImmediate(() => this.timeOut());
    this.caughtUp = true;
    this.deadline = real.now() + more;
    if (this.sentAt === undefined) this.send();
    else this.batcher.scheduler.schedule(this.timer, this.deadline);
  }

  fail({ message, fault, reached, cause, outage }: StoreError): void {
    if (this.settled) return;
    const mayHaveRun = reached || this.repeated || this.sentAt !== undefined;
    const error = new StoreError(message, fault, mayHaveRun, cause, outage);
    this.settle();
    for (const { reply } of this.entries) reply({ type: 'failed', error });
  }

  /** While a slot migrates, Redis refuses a script unless all its keys are on one node. Says whether any were dropped. */
  private dropOptionalKeys(): boolean {
    const { layout, eviction } = this.batcher;
    const keyCount = ({ keys, list }: Operation): number => keys.length * (list?.length ?? 1);
    let dropped = false;
    for (const entry of this.entries) {
      const { operation, skipsWitness } = entry;
      const action = eviction.witnessing && witnessActionOf(operation.script);
      entry.operation = entry.build(layout, true);
      // Grants and releases need the witness, so they wait for the migration to end.
      entry.skipsWitness ||= action === 'update' || action === 'inspect';
      dropped ||= keyCount(entry.operation) < keyCount(operation) || entry.skipsWitness !== skipsWitness;
    }
    return dropped;
  }

  /** An update is sent again with the witness later. Until then a missing lock counts as evicted, and is still renewed. */
  private withoutWitness({ operation }: Entry, reply: unknown): unknown {
    if (witnessActionOf(operation.script) !== 'update') return reply;
    this.batcher.eviction.catchUp(operation.keys[0]!);
    return reply || EVICTED;
  }

  private getPass(guard: Guard, time: number): boolean {
    const admission = guard.admit(this.slot, this.stage, this.fault !== undefined, time);
    // A lapse that the guard has found runs listeners, which may close the store.
    if (this.settled) return false;
    if (admission.type === 'pass' || admission.type === 'unguarded') {
      this.pass = admission.type === 'pass' ? admission : undefined;
      return true;
    }
    if (admission.type === 'wait') {
      this.hindrance = admission;
      this.batcher.park(this);
    } else {
      const fault = admission.error();
      void Promise.resolve().then(() => this.fail(fault));
    }
    return false;
  }

  private timeOut(): void {
    if (this.settled) return;
    const { connection, timeout } = this.batcher;
    const silent = this.sentAt !== undefined && real.now() - this.sentAt > timeout / 2;
    if (silent) connection.reset(this.slot);
    const heldBack = silent ? undefined : this.hindrance?.error();
    const fault = connection.faultAt(this.slot) ?? heldBack ?? this.fault ?? StoreError.timedOut(timeout);
    if (!(fault.cause instanceof Pause)) this.batcher.onTimedOut(this.slot, fault);
    this.fail(fault);
  }

  private resendLater(groups: Entry[][]): void {
    const { batcher, fault } = this;
    if (fault!.message.includes('READONLY')) batcher.connection.reset(this.slot);
    else batcher.connection.refreshSlots();
    const resendDelay = Math.min(this.resendDelay * 2, LONGEST_RESEND_DELAY);
    for (const entries of groups) {
      const batch = this.successor(entries, this.endpoint);
      batch.resendDelay = resendDelay;
      batcher.scheduler.schedule(batch.timer, Math.min(real.now() + this.resendDelay, this.deadline));
    }
  }

  /** The connection leads somewhere else now, where these keys may not go together. */
  private regroup(): void {
    const { batcher } = this;
    this.settle();
    for (const entries of batcher.regroup(this.entries))
      this.successor(entries, batcher.connection.endpoint).send();
  }

  private successor(entries: Entry[], endpoint: Endpoint): Batch {
    const { batcher, fault, hindrance, deadline, repeated, caughtUp } = this;
    const slot = batcher.connection.slotOf(entries[0]!.operation.keys[0]!);
    return Object.assign(batcher.track(new Batch(batcher, endpoint, slot, this.stage, entries)), {
      fault,
      hindrance,
      deadline,
      repeated,
      caughtUp,
    });
  }

  private settle(): void {
    this.settled = true;
    this.batcher.scheduler.cancel(this.timer);
    this.batcher.forget(this);
  }
}

/**
 * Lays out operations of one kind as `lua/includes/batch.lua` reads them, after the script itself.
 * Both ioredis and Redis pay by the argument, so those that all operations share are sent once.
 */
function scriptArguments(
  script: string,
  given: readonly Operation[],
  witness: string | undefined,
  sharded: boolean,
): string[] {
  const { list } = given[0]!;
  const operations = list ?? given;
  const first = operations[0]!;
  const all = [script, String(operations.length * first.keys.length + (witness ? 1 : 0))];
  for (const { keys } of operations) for (const key of keys) all.push(key);
  if (witness) all.push(witness);
  all.push(sharded ? 'SPUBLISH' : 'PUBLISH', String(list ? -list.length : operations.length));

  let differing = 0;
  if (list || operations.length > 1) {
    differing = 1 + first.args.findLastIndex((arg, at) => operations.some(({ args }) => args[at] !== arg));
    all.push(String(differing));
    for (const { args } of operations) for (let at = 0; at < differing; at++) all.push(args[at]!);
  }
  for (let at = differing; at < first.args.length; at++) all.push(first.args[at]!);
  return all;
}
