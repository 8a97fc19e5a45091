import { AsyncLocalStorage } from 'node:async_hooks';
import { types } from 'node:util';
import { LockUsageError } from '../common/errors.js';
import { Branch, BranchPromise, nextId } from './branch.js';
import { type Lock, viewOf, type WorkLock } from './lock.js';
import type { ScopeRun } from './scopes/scope.js';

/** One link in the chain of locks around the running call. */
export interface Frame {
  readonly id: number;
  readonly lock: WorkLock | undefined;
  /** What a caller passes down the chain for its own use. Inner frames inherit it, and the next two. */
  readonly baggage: unknown;
  readonly scope: ScopeRun | undefined;
  readonly branch: Branch | undefined;
  outer: Frame | undefined;
  /** How many locks were around it when it was made. */
  readonly depth: number;
  /** Set only deep in a chain, by `findFrameOf`. */
  span?: Span;
  /** What the work in this frame returned. */
  work: unknown;
}

/** The keys of a frame and of some around it, and the first frame beyond those. */
interface Span {
  readonly keys: ReadonlySet<string>;
  readonly beyond: Frame | undefined;
}

const SHORTEST_SPAN = 16;

const storage = new AsyncLocalStorage<Frame | undefined>();

export function currentFrame(): Frame | undefined {
  return storage.getStore();
}

export function frameFor(lock: WorkLock | undefined, baggage?: unknown): Frame {
  const current = storage.getStore();
  const outer = firstOpen(current);
  // Work that keeps starting its own successor would otherwise grow the chain for ever.
  if (outer) outer.outer = firstOpen(outer.outer);
  return {
    id: nextId(),
    lock,
    baggage: baggage ?? current?.baggage,
    scope: current?.scope,
    branch: current?.branch,
    outer,
    depth: outer ? outer.depth + 1 : 0,
    work: undefined,
  };
}

export function runInFrame<T>(frame: Frame | undefined, work: () => T): T {
  return storage.getStore() === frame ? work() : storage.run(frame, work);
}

/** Starts a call. Under a lock or scope, its promise finds out whether the caller waits for it. */
export function runAsBranch<T>(call: () => T): T {
  const current = storage.getStore();
  if (!isEnclosed(current)) return call();
  const branch = new Branch(current.branch);
  const result = storage.run({ ...frameFor(undefined), branch }, call);
  if (!types.isPromise(result)) return result;
  const end = (): void => branch.end();
  result.then(end, end);
  return BranchPromise.of(result, branch) as T;
}

/** Runs work whose calls the code around it cannot wait for, such as the listeners of an event. */
export function unawaited<T>(work: () => T): T {
  if (!isEnclosed(storage.getStore())) return work();
  return storage.run({ ...frameFor(undefined), branch: new Branch(undefined) }, work);
}

/** Locks and scopes with a lower id than this do not wait for the code in the frame. */
export function awaitedFrom(frame: Frame | undefined): number {
  return frame?.branch?.nearestUnawaited()?.id ?? 0;
}

/** The innermost frame with an open lock that matches. */
export function findFrame(from: Frame | undefined, matches: (lock: WorkLock) => boolean): Frame | undefined {
  for (let frame = from; frame; frame = frame.outer) {
    if (frame.lock?.open && matches(frame.lock)) return frame;
  }
  return undefined;
}

/** As `findFrame`, among the locks with an entry on `key`. A search takes logarithmic time, however deep the chain. */
export function findFrameOf(
  key: string,
  from: Frame | undefined,
  matches: (lock: WorkLock) => boolean,
): Frame | undefined {
  for (let frame = from; frame;) {
    const { lock, depth } = frame;
    const span = lock && depth > 0 && depth % SHORTEST_SPAN === 0 && (frame.span ??= spanFrom(frame));
    if (lock?.open && lock.entryOf(key) && matches(lock)) return frame;
    frame = span && !span.keys.has(key) ? span.beyond : frame.outer;
  }
  return undefined;
}

/** It covers as many frames as the lowest bit of the depth says, as in a Fenwick tree. A chain gains no frames, so it stays true. */
function spanFrom(first: Frame): Span {
  const end = first.depth - (first.depth & -first.depth);
  const keys = new Set<string>();
  let frame: Frame | undefined = first;
  for (; frame && frame.depth > end; frame = frame.outer)
    for (const { hold } of frame.lock!.entries) keys.add(hold.claim.key);
  return { keys, beyond: frame };
}

/** The innermost lock of the running call, or the innermost that covers `key`, seen from that key. Throws if there is none. */
export function currentLock(key?: string): Lock {
  const lock = findFrame(storage.getStore(), (each) => key === undefined || !!each.asWritten(key))?.lock;
  if (!lock) {
    throw new LockUsageError(
      'currentLock() found no lock: it works inside @DistributedLock, withLock and lock.run, until they end',
      { key },
    );
  }
  const written = key === undefined ? lock.key : lock.asWritten(key)!;
  if (written === lock.key) return lock;
  return viewOf(lock, written, lock.entryOf(written)?.hold.claim.owner ?? lock.owner);
}

function isEnclosed(frame: Frame | undefined): frame is Frame {
  return frame !== undefined && (firstOpen(frame) !== undefined || frame.scope?.keeper !== undefined);
}

function firstOpen(from: Frame | undefined): Frame | undefined {
  let frame = from;
  while (frame && !frame.lock?.open) frame = frame.outer;
  return frame;
}
