import { real } from '../common/clock.js';
import { Queue } from '../common/queue.js';
import type { Scheduler } from '../common/timer.js';
import type { Failed } from './answers.js';
import type { Reply } from './lock-store.js';
import { StoreError } from './store-error.js';
import { Batch, Entry } from './batch.js';
import type { Connection } from './connection/connection.js';
import { Outbox } from './connection/outbox.js';
import type { EvictionWatch } from './eviction-watch.js';
import { ANY, type Guard, type Stage } from './guard.js';
import type { Layout, Layouts, Operation } from './modes.js';
import { ANSWERED, CONNECTED, type Outages, REPLICATED } from './outages.js';
import { type Replicas, Replication } from './replication.js';
import type { Reader } from './replies.js';

// Bounds how long one script keeps Redis from its other clients.
const MOST_PER_BATCH = 128;

type Group = number | string | object;

/** Gathers the operations of one tick into script calls on one connection: one call per script and group of keys. */
export class Batcher {
  guard: Guard | undefined = undefined;
  private filling = new Map<Group, Batch>();
  private readonly unsettled = new Queue<Batch>();
  /** Batches that may not be sent yet. In ioredis's own queue, one could go out after its callers were told that it failed. */
  private readonly parked = new Set<Batch>();
  private readonly replication: Replication | undefined;
  private readonly outbox: Outbox;
  private flushing = false;
  private closed: StoreError | undefined;

  constructor(
    readonly connection: Connection,
    private readonly layouts: Layouts,
    readonly scheduler: Scheduler,
    readonly timeout: number,
    private readonly outages: Outages,
    readonly eviction: EvictionWatch,
    replicas?: Replicas,
  ) {
    this.outbox = new Outbox(connection);
    this.replication = replicas && new Replication(connection, replicas);
    connection.listen({
      onReady: () => {
        outages.succeeded(CONNECTED, connection);
        this.wake();
      },
      onFault: (fault) => {
        outages.failed(CONNECTED, fault);
        if (fault.fault !== 'transient') for (const batch of this.parked) batch.fail(fault);
      },
    });
  }

  get layout(): Layout {
    return this.layouts[this.connection.endpoint.placement];
  }

  /** Operations of one group may share a script call. */
  private groupOf({ script, keys, list }: Operation, slot: number, stage: Stage = ANY): Group {
    if (list) return list;
    const group = (slot << 13) | (script.id << 7) | (stage << 4) | keys.length;
    return this.connection.endpoint.mixesKeys ? group : `${group} ${keys[0]}`;
  }

  add<A extends { type: string }>(
    build: Entry['build'],
    read: Reader<A>,
    reply: Reply<NoInfer<A> | Failed>,
    size = 1,
    needs: Stage = ANY,
  ): void {
    const stage = this.guard ? needs : ANY;
    const operation = build(this.layout, false);
    const slot = this.connection.slotOf(operation.keys[0]!);
    const group = this.groupOf(operation, slot, stage);
    const entry = new Entry(operation, build, read, reply) as unknown as Entry;
    let batch = this.filling.get(group);
    if (batch) {
      batch.entries.push(entry);
    } else {
      if (!this.flushing) this.flushSoon();
      // Not a literal, for the same reason as `Entry`.
      batch = this.track(new Batch(this, this.connection.endpoint, slot, stage, Array.of(entry)));
      this.filling.set(group, batch);
    }
    // A full batch goes at once, so that Redis works on it while the next one fills.
    if ((batch.size += size) >= MOST_PER_BATCH) {
      this.filling.delete(group);
      batch.send();
    }
  }

  /** Builds the entries anew, and groups them as the connection allows now. */
  regroup(entries: Entry[]): Iterable<Entry[]> {
    const groups = new Map<Group, Entry[]>();
    for (const entry of entries) {
      entry.skipsWitness = false;
      const operation = (entry.operation = entry.build(this.layout, false));
      const group = this.groupOf(operation, this.connection.slotOf(operation.keys[0]!));
      if (!groups.get(group)?.push(entry)) groups.set(group, [entry]);
    }
    return groups.values();
  }

  /** Tries the parked batches again. */
  wake(): void {
    const batches = [...this.parked];
    this.parked.clear();
    if (batches.length > 0)
      this.outbox.gather(() => batches.forEach((batch) => batch.settled || batch.send()));
  }

  close(): void {
    this.closed = new StoreError('the application has shut down', 'refused', false);
    this.connection.close();
    this.filling.clear();
    for (const batch of this.unsettled.toArray()) batch.fail(this.closed);
  }

  transmit(batch: Batch): void {
    this.parked.delete(batch);
    if (this.replication) return this.replication.send(batch);
    const [name, args] = batch.toCall();
    this.outbox.send(name, args, batch);
  }

  park(batch: Batch): void {
    const fault = this.closed ?? this.connection.faultAt(batch.slot);
    if (fault && fault.fault !== 'transient') return void Promise.resolve().then(() => batch.fail(fault));
    this.parked.add(batch);
    this.connection.open();
  }

  track(batch: Batch): Batch {
    this.unsettled.add(batch);
    return batch;
  }

  forget(batch: Batch): void {
    this.unsettled.remove(batch);
    this.parked.delete(batch);
  }

  onAnswered(slot: number, acknowledged: boolean): void {
    this.outages.succeeded(this.replication && acknowledged ? REPLICATED : ANSWERED, this.connection, slot);
  }

  onTimedOut(slot: number, fault: StoreError): void {
    this.outages.failed(ANSWERED, fault, slot);
  }

  /** Returns the error for the caller. */
  onUnacknowledged(slot: number): StoreError {
    const { count, timeout } = this.replication!.replicas;
    const message = `fewer than ${count} replicas acknowledged within ${timeout} ms`;
    const fault = new StoreError(message, 'transient', true);
    this.outages.failed(REPLICATED, fault, slot);
    return fault;
  }

  // Under load it pays to let the other requests of this turn of the event loop join in. No fake timer stops either.
  private flushSoon(): void {
    this.flushing = true;
    if (!this.unsettled.first) void Promise.resolve().then(this.flush);
    else real.setImmediate(this.flush);
  }

  private readonly flush = (): void => {
    this.flushing = false;
    if (this.filling.size > 1) this.outbox.gather(this.sendFilling);
    else this.sendFilling();
  };

  private readonly sendFilling = (): void => {
    const batches = this.filling.values();
    // First, as a send can run listeners that add more. And not `clear()`, which links the old table to the new one
    // and so keeps finished batches from being collected.
    this.filling = new Map();
    for (const batch of batches) if (!batch.settled) batch.send();
  };
}
