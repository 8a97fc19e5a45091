import { real } from '../common/clock.js';
import { messageOf } from '../common/errors.js';
import { type Scheduler, type Timed, Timer } from '../common/timer.js';
import type { Failed } from './answers.js';
import type { Reply } from './lock-store.js';
import { Pause, StoreError } from './store-error.js';
import type { Connection } from './connection/connection.js';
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
import type { Command } from './replication.js';
import type { Reader } from './replies.js';
import { scriptArguments } from './script-arguments.js';

// Not a literal: V8 may take to making those in the old generation, where a dead one keeps its whole call alive.
export class Entry<Answer extends { type: string } = { type: string }> {
  constructor(
    public operation: Operation,
    /** Makes the operation again, for another kind of endpoint. `bare`: with no key that it can do without. */
    readonly build: (layout: Layout, bare: boolean) => Operation,
    readonly read: Reader<Answer>,
    readonly reply: Reply<Answer | Failed>,
  ) {}
}

/** What gets a batch to Redis, and keeps count of it. */
export interface Carrier {
  readonly connection: Connection;
  readonly scheduler: Scheduler;
  readonly timeout: number;
  readonly guard: Guard | undefined;
  /** Builds the entries anew, and groups them as the connection allows now. */
  regroup(entries: Entry[]): Iterable<Entry[]>;
  /** Builds the entries with as few keys as they can have, and says whether any had more. */
  strip(entries: Entry[], fromNowOn: boolean): boolean;
  transmit(batch: Batch): void;
  park(batch: Batch): void;
  track(batch: Batch): Batch;
  forget(batch: Batch): void;
  onAnswered(slot: number, acknowledged: boolean): void;
  onTimedOut(slot: number, fault: StoreError): void;
  /** Returns the error for the caller. */
  onUnacknowledged(slot: number): StoreError;
}

const FIRST_RESEND_DELAY = 25;
const LONGEST_RESEND_DELAY = 400;

/** One script call for many operations. It is sent again after passing faults, until its time is up. */
export class Batch implements Command, Timed {
  entries: Entry[] = [];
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
    private readonly carrier: Carrier,
    /** What its entries were built and grouped for. */
    private readonly endpoint: Endpoint,
    readonly slot: number,
    private readonly stage: Stage,
  ) {}

  get sendable(): boolean {
    const { connection } = this.carrier;
    return connection.readyFor(this.slot) && connection.endpoint === this.endpoint;
  }

  send(): void {
    const { carrier } = this;
    const time = real.now();
    if (this.deadline === Infinity) this.deadline = time + carrier.timeout;
    carrier.scheduler.schedule(this.timer, this.deadline);
    this.sentAt = undefined;
    if (!carrier.connection.readyFor(this.slot)) return carrier.park(this);
    if (carrier.connection.endpoint !== this.endpoint) return this.regroup();
    if (this.stage && !this.getPass(carrier.guard!)) return;
    this.sentAt = time;
    carrier.transmit(this);
  }

  toCall(): [name: string, args: string[]] {
    const { entries, withSource, carrier, pass } = this;
    const operations = entries.map(({ operation }) => operation);
    const script = pass ? pass.seal(operations[0]!.script) : operations[0]!.script;
    const args = scriptArguments(
      withSource ? script.source : script.sha,
      operations,
      carrier.connection.sharded,
    );
    if (pass) args.push(pass.identities);
    return [withSource ? 'eval' : 'evalsha', args];
  }

  onReply(scriptReply: unknown, acknowledged: boolean): void {
    // First, as it can lose holds, whose listeners may close the store.
    const counts = this.pass?.valid() !== false;
    if (this.settled) return;
    if (!counts) {
      this.repeated = true;
      return this.send();
    }
    const { entries, repeated, carrier } = this;
    const unanswered: Entry[] = [];
    this.settle();
    entries.forEach((entry, index) => {
      const reply = entries.length === 1 ? scriptReply : (scriptReply as unknown[])[index];
      if (typeof reply !== 'string') {
        const answer = entry.read(reply as never, repeated);
        const needsReplicas = !acknowledged && (answer.type === 'granted' || answer.type === 'held');
        return entry.reply(
          needsReplicas ? { type: 'failed', error: carrier.onUnacknowledged(this.slot) } : answer,
        );
      }
      const error = replyFault(reply, true);
      if (error.fault !== 'transient') return entry.reply({ type: 'failed', error });
      this.fault = error;
      unanswered.push(entry);
    });
    if (unanswered.length === 0) return carrier.onAnswered(this.slot, acknowledged);
    // A script is not rolled back, so one that failed half way has run in part.
    this.repeated ||= !this.fault!.message.includes('READONLY');
    this.resendLater([unanswered]);
  }

  onError(error: unknown, ran = false): void {
    if (this.settled) return;
    const { connection } = this.carrier;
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
      else if (isOtherMaster(error)) this.carrier.guard!.onOtherMaster(this.slot, connection);
      if (connection.endpoint !== this.endpoint) {
        this.fault = undefined;
        return this.send();
      }
    } else {
      this.repeated = true;
      this.fault = connection.faultAt(this.slot) ?? closedFault(connection.addressOf(this.slot));
    }
    // Redis checks a script's keys together, so one that is forbidden or migrating fails the others too.
    // ioredis answers TRYAGAIN by asking a random node, so it may report only the redirection that followed.
    const aboutKeys = /NOPERM|TRYAGAIN|redirections/.test(text);
    const split =
      aboutKeys && (this.carrier.strip(this.entries, text.includes('NOPERM')) || this.entries.length > 1);
    if (!split && this.fault.fault !== 'transient') return this.fail(this.fault);
    this.settle();
    this.resendLater(split ? this.entries.map((entry) => [entry]) : [this.entries]);
  }

  onTimer(): void {
    if (real.now() < this.deadline) return this.send();
    const more = this.caughtUp ? 0 : timeToCatchUp(this.deadline, this.carrier.timeout);
    // The reply may be in the socket, unread.
    if (more === 0) return void real.setImmediate(() => this.timeOut());
    this.caughtUp = true;
    this.deadline = real.now() + more;
    if (this.sentAt === undefined) this.send();
    else this.carrier.scheduler.schedule(this.timer, this.deadline);
  }

  fail({ message, fault, reached, cause, outage }: StoreError): void {
    if (this.settled) return;
    const mayHaveRun = reached || this.repeated || this.sentAt !== undefined;
    const error = new StoreError(message, fault, mayHaveRun, cause, outage);
    this.settle();
    for (const { reply } of this.entries) reply({ type: 'failed', error });
  }

  private getPass(guard: Guard): boolean {
    const admission = guard.admit(this.slot, this.stage, this.fault !== undefined);
    // A lapse that the guard has found runs listeners, which may close the store.
    if (this.settled) return false;
    if (admission.type === 'pass' || admission.type === 'unguarded') {
      this.pass = admission.type === 'pass' ? admission : undefined;
      return true;
    }
    if (admission.type === 'wait') {
      this.hindrance = admission;
      this.carrier.park(this);
    } else {
      const fault = admission.error();
      void Promise.resolve().then(() => this.fail(fault));
    }
    return false;
  }

  private timeOut(): void {
    if (this.settled) return;
    const { connection, timeout } = this.carrier;
    const silent = this.sentAt !== undefined && real.now() - this.sentAt > timeout / 2;
    if (silent) connection.reset(this.slot);
    const heldBack = silent ? undefined : this.hindrance?.error();
    const fault = connection.faultAt(this.slot) ?? heldBack ?? this.fault ?? StoreError.timedOut(timeout);
    if (!(fault.cause instanceof Pause)) this.carrier.onTimedOut(this.slot, fault);
    this.fail(fault);
  }

  private resendLater(groups: Entry[][]): void {
    const { carrier, fault } = this;
    if (fault!.message.includes('READONLY')) carrier.connection.reset(this.slot);
    else carrier.connection.refreshSlots();
    const resendDelay = Math.min(this.resendDelay * 2, LONGEST_RESEND_DELAY);
    for (const entries of groups) {
      const batch = this.successor(entries, this.endpoint);
      batch.resendDelay = resendDelay;
      carrier.scheduler.schedule(batch.timer, Math.min(real.now() + this.resendDelay, this.deadline));
    }
  }

  /** The connection leads somewhere else now, where these keys may not go together. */
  private regroup(): void {
    const { carrier } = this;
    this.settle();
    for (const entries of carrier.regroup(this.entries))
      this.successor(entries, carrier.connection.endpoint).send();
  }

  private successor(entries: Entry[], endpoint: Endpoint): Batch {
    const { carrier, fault, hindrance, deadline, repeated, caughtUp } = this;
    const slot = carrier.connection.slotOf(entries[0]!.operation.keys[0]!);
    return Object.assign(carrier.track(new Batch(carrier, endpoint, slot, this.stage)), {
      entries,
      fault,
      hindrance,
      deadline,
      repeated,
      caughtUp,
    });
  }

  private settle(): void {
    this.settled = true;
    this.carrier.scheduler.cancel(this.timer);
    this.carrier.forget(this);
  }
}
