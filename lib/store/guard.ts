import type { Connection } from './connection/connection.js';
import type { StoreError } from './store-error.js';
import type { Script } from './scripts.js';

/** How far a process must have got with a master before an operation may go there. Each includes those before it. */
export const ANY = 0;
export const KNOWN = 1;
export const RECOVERED = 2;
export const SETTLED = 3;
export const OPEN = 4;
export type Stage = typeof ANY | typeof KNOWN | typeof RECOVERED | typeof SETTLED | typeof OPEN;

/** Lets one script call go to one master. */
export interface Pass {
  readonly type: 'pass';
  /** The script with a check of the master before it, and the last argument, which that check takes. */
  seal(script: Script): Script;
  readonly identities: string;
  /** False once the master's answer counts for nothing. */
  valid(): boolean;
}

/** Sends the script as it is. */
export const UNGUARDED = { type: 'unguarded' } as const;

export type Admission = Pass | Hindrance | typeof UNGUARDED;

/** `wait`: the guard wakes the store when that may have changed. */
export interface Hindrance {
  readonly type: 'wait' | 'fail';
  error(): StoreError;
}

/** The one seam through which `safeFailover` decides what is sent to which master. */
export interface Guard {
  /** How often to look for a new master, whether or not locks are held. */
  readonly lookInterval: number | undefined;
  /** `redirected`: it may end up on any master of a Cluster. */
  admit(slot: number, stage: Stage, redirected: boolean, time?: number): Admission;
  /** A script has met another master than its pass named. */
  onOtherMaster(slot: number, through: Connection): void;
}
