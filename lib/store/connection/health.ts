import { real } from '../../common/clock.js';
import type { StoreError } from '../store-error.js';

/** `host:port` of a Cluster's master; '' for the one server outside a Cluster; undefined for a slot without a master. */
type Address = string | undefined;

export interface HealthListener {
  /** These masters, or all, are up again or were replaced. Either way they may have lost data. */
  onReady(masters?: string[]): void;
  /** The connection as a whole is down. */
  onFault?(fault: StoreError): void;
  /** These slots of a Cluster went to another of its masters. */
  onMoved?(slots: ReadonlySet<number>): void;
}

/** Why a master is down. Both causes can hold at once, and each ends by itself. */
interface Down {
  /** Its socket has ended. Nothing is sent to it until it answers again. */
  disconnected?: StoreError;
  /** An operation got no answer. Operations are still sent, and the first answer ends this. */
  timedOut?: { readonly fault: StoreError; readonly at: number };
}

/**
 * Whether each master of a connection is up, down or replaced. It only keeps the state and tells listeners.
 * The detectors are `Connection` (the socket), `Masters` (a Cluster's sockets), `SlotOwners` and `Batch` (timeouts).
 */
export class Health {
  /** Why the connection as a whole is down, and so every master. */
  fault: StoreError | undefined;
  /** A master that is up has no entry. */
  private readonly down = new Map<Address, Down>();
  private readonly listeners: HealthListener[] = [];

  get anyDown(): boolean {
    return this.down.size > 0;
  }

  listen(listener: HealthListener): void {
    this.listeners.push(listener);
  }

  disconnectOf(master: Address): StoreError | undefined {
    return this.down.get(master)?.disconnected;
  }

  timeoutOf(master: Address): Down['timedOut'] {
    return this.down.get(master)?.timedOut;
  }

  /** Without a fault, the master is connected again. */
  setDisconnected(master: Address, fault: StoreError | undefined): void {
    this.change(master, { disconnected: fault });
  }

  /** Without a fault, the master has answered. */
  setTimedOut(master: Address, fault: StoreError | undefined): void {
    this.change(master, { timedOut: fault && { fault, at: real.now() } });
  }

  /** Forgets the timeouts of servers that are no masters any more. */
  keepTimeoutsOf(masters: Address[]): void {
    for (const master of this.down.keys()) if (!masters.includes(master)) this.setTimedOut(master, undefined);
  }

  announceFault(fault: StoreError): void {
    for (const listener of this.listeners) listener.onFault?.(fault);
  }

  announceReady(masters?: string[]): void {
    for (const listener of this.listeners) listener.onReady(masters);
  }

  announceMoved(slots: ReadonlySet<number>): void {
    for (const listener of this.listeners) listener.onMoved?.(slots);
  }

  private change(master: Address, change: Down): void {
    const down = { ...this.down.get(master), ...change };
    if (down.disconnected || down.timedOut) this.down.set(master, down);
    else this.down.delete(master);
  }
}
