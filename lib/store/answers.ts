import type { StoreError } from './store-error.js';

export interface Granted {
  readonly type: 'granted';
  readonly token?: number;
  /** The permits that are still free, in a mode that counts them. */
  readonly room?: number;
  /** How many other processes wait for their turn, if it asked for one. */
  readonly peers?: number;
}

export interface Busy {
  readonly type: 'busy';
  /** The time after which the holder may have expired. */
  readonly retryIn: number;
  readonly peers?: number;
  /** An earlier run may have been granted. An overfilled semaphore refuses even the permits that it has stored. */
  readonly unsure?: boolean;
}

export interface ListGranted {
  readonly type: 'granted';
  /** For the first keys, or for none. */
  readonly grants: readonly Granted[];
  /** Set if the key after those is busy. */
  readonly busy: Busy | undefined;
  /** An earlier run may have been granted more. */
  readonly unsure: boolean;
}

export interface NotHeld {
  readonly type: 'not-held';
  /** The operation may have run before, and so have ended the hold itself. */
  readonly repeated: boolean;
}

export interface Failed {
  readonly type: 'failed';
  readonly error: StoreError;
}

export type AcquireAnswer = Granted | Busy | Failed;
export type ListAnswer = ListGranted | Failed;
/** `due`: the owners who should ask, as they are first in the fair queue or were dropped from it. */
export type PlacesAnswer = { readonly type: 'kept'; readonly due: readonly string[] } | Failed;
/** `busy`: the lock is released, but has no room for the next owner. */
export type HandOverAnswer = Granted | Busy | NotHeld | Failed;
/** `evicted`: the lock has lost the hold, which the holder must be told. Its lease was renewed, and keeps others out. */
export type UpdateAnswer = { readonly type: 'held' | 'evicted' } | NotHeld | Failed;
/** `left`: the time until the ticket expires. */
export type ParkAnswer = { readonly type: 'held'; readonly left: number } | NotHeld | Failed;
export type RedeemAnswer = Granted | NotHeld | Failed;
export type FenceAnswer = Granted | NotHeld | Failed;
/** `listeners`: how many processes heard of it. */
export type ReleaseAnswer = { readonly type: 'released'; readonly listeners: number } | NotHeld | Failed;

export const GRANTED: Granted = { type: 'granted' };
export const HELD: UpdateAnswer = { type: 'held' };
export const EVICTED: UpdateAnswer = { type: 'evicted' };
export const NOT_HELD: NotHeld = { type: 'not-held', repeated: false };
export const RELEASED: ReleaseAnswer = { type: 'released', listeners: 0 };
/** A release that freed nothing. */
export const HANDED_OVER: ReleaseAnswer = { type: 'released', listeners: 0 };

export function errorOf(answer: { type: string; error?: StoreError }): StoreError | undefined {
  return answer.error;
}
