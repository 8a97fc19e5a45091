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
