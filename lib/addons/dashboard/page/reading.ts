import { useEffect, useRef, useState } from 'preact/hooks';
import type { Failure } from './server.js';

const REFRESH = 2000;
// Long enough for a refresh that has to scan.
const STALE_AFTER = 4500;
const MOST_KEPT = 10;

interface Answer<T> {
  readonly value: T;
  readonly at: number;
  /** An answer of an earlier round is read again, even while paused. */
  readonly round: number;
}

/** The last value stays through a failure. Before the first answer there is neither. */
export interface Reading<T> {
  readonly value?: T;
  readonly at?: number;
  readonly failure?: Failure;
  readonly state: 'Loading' | 'Live' | 'Stale' | 'Retrying' | 'Paused';
  togglePause(): void;
  readAgain(): void;
}

/**
 * Reads again a while after each answer, so that requests cannot pile up. A tab that is out of sight rests.
 * The last few subjects keep their answers, so that Back has something to show at once.
 */
export function useLive<T>(subject: string, read: (signal: AbortSignal, last?: T) => Promise<T>): Reading<T> {
  const answers = useRef(new Map<string, Answer<T>>()).current;
  const [pace, setPace] = useState({ paused: false, round: 0 });
  const [latest, setLatest] = useState<{ subject: string; failure?: Failure }>();
  const { paused, round } = pace;

  useEffect(() => {
    const last = (): T | undefined =>
      answers.get(subject)?.round === round ? answers.get(subject)!.value : undefined;
    // A pause is for looking at what is shown, which one more reading would replace.
    if (paused && last()) return;
    const stop = new AbortController();
    const { signal } = stop;
    async function refresh(): Promise<void> {
      const { value, failure } = await attempt(read(signal, last()));
      if (signal.aborted) return;
      if (value) {
        answers.delete(subject);
        answers.set(subject, { value, at: Date.now(), round });
        if (answers.size > MOST_KEPT) answers.delete([...answers.keys()][0]!);
      }
      setLatest({ subject, failure });
      if (paused) return;
      setTimeout(() => requestAnimationFrame(() => signal.aborted || void refresh()), REFRESH);
    }
    void refresh();
    return () => stop.abort();
  }, [subject, pace]);

  const answer = answers.get(subject);
  const failure = latest?.subject === subject ? latest.failure : undefined;
  const stale = useIsPast((answer?.at ?? Infinity) + STALE_AFTER);
  return {
    ...answer,
    failure,
    state: paused ? 'Paused' : failure ? 'Retrying' : stale ? 'Stale' : answer ? 'Live' : 'Loading',
    togglePause() {
      if (answer) answers.set(subject, { ...answer, round: round + 1 });
      setPace({ paused: !paused, round: round + 1 });
    },
    readAgain: () => setPace((last) => ({ ...last, round: last.round + 1 })),
  };
}

function useIsPast(time: number): boolean {
  const [reached, setReached] = useState<number>();
  useEffect(() => {
    if (time === Infinity) return;
    const timer = setTimeout(() => setReached(time), time - Date.now());
    return () => clearTimeout(timer);
  }, [time]);
  return reached === time || Date.now() >= time;
}

export function attempt<T>(request: Promise<T>): Promise<{ value?: T; failure?: Failure }> {
  return request.then(
    (value) => ({ value }),
    (failure: Failure) => ({ failure }),
  );
}
