export const MODES = ['exclusive', 'fair', 'read', 'write', 'semaphore'] as const;

export type LockMode = (typeof MODES)[number];

interface ModeRules {
  /** A hold shuts out every other. Only such holds have fencing tokens. */
  readonly sole: boolean;
  /** A call that writes cannot be nested in a hold that does not. */
  readonly writes: boolean;
  /** Holders are counted against `permits`. Such calls and others do not nest in each other. */
  readonly counted: boolean;
  /** What the store remembers of those who wait: nothing, a process's first caller, or every caller. */
  readonly queued: 'nobody' | 'first' | 'each';
  /** A release may pass the lock straight to the next caller of its process. */
  readonly handsOver: boolean;
  /** When a waiting process asks for its turn among the others. The default mode spares a free key that cost. */
  readonly takesTurns: 'never' | 'if-contended' | 'always';
}

/** All that differs between modes, but for how a store keeps them. */
// prettier-ignore
export const RULES: Record<LockMode, ModeRules> = {
  exclusive: { sole: true,  writes: true,  counted: false, queued: 'nobody', handsOver: true,  takesTurns: 'if-contended' },
  fair:      { sole: true,  writes: true,  counted: false, queued: 'each',   handsOver: false, takesTurns: 'never' },
  read:      { sole: false, writes: false, counted: false, queued: 'first',  handsOver: false, takesTurns: 'never' },
  write:     { sole: true,  writes: true,  counted: false, queued: 'first',  handsOver: false, takesTurns: 'always' },
  semaphore: { sole: false, writes: true,  counted: true,  queued: 'nobody', handsOver: true,  takesTurns: 'always' },
};

/** How a caller takes part in a semaphore. Where a share is absent, it takes one permit and is strict. */
export interface Share {
  readonly weight: number;
  /** The caller shares the semaphore only with callers that state the same `permits`. */
  readonly strict: boolean;
}

interface Sharer {
  readonly share?: Share;
}

/** Redis keeps a field for each permit in use, and writes all of a hold's at each renewal. */
export const MOST_WEIGHT = 1000;

export const weightOf = ({ share }: Sharer): number => share?.weight ?? 1;

export const isStrict = ({ share }: Sharer): boolean => share?.strict ?? true;

export const sameShare = (one: Sharer, other: Sharer): boolean =>
  weightOf(one) === weightOf(other) && isStrict(one) === isStrict(other);
