import { createContext } from 'preact';
import { useContext, useEffect, useRef, useState } from 'preact/hooks';
import type { Failure } from './server.js';

const REFRESH = 2000;

/** The last value stays through a failure. Before the first answer there is neither. */
export interface Reading<T> {
  readonly value?: T;
  readonly at?: number;
  readonly failure?: Failure;
}

/** Each change of `round` has everything read at once, even while paused. */
export const Pace = createContext({ paused: false, round: 0 });

/** Reads again a while after each answer, so that requests cannot pile up. A tab that is out of sight rests. */
export function useLive<T>(read: (signal: AbortSignal) => Promise<T>, subject = ''): Reading<T> {
  const pace = useContext(Pace);
  const [reading, setReading] = useState<Reading<T>>({});
  const answered = useRef('');
  useEffect(() => {
    const question = `${pace.round} ${subject}`;
    // A pause is for looking at what is shown, which one more reading would replace.
    if (pace.paused && answered.current === question) return;
    const stop = new AbortController();
    const { signal } = stop;
    async function refresh(): Promise<void> {
      const news = await attempt(read(signal));
      if (signal.aborted) return;
      answered.current = question;
      setReading((last) => ({ ...last, ...news }));
      if (pace.paused) return;
      setTimeout(() => requestAnimationFrame(() => signal.aborted || void refresh()), REFRESH);
    }
    void refresh();
    return () => stop.abort();
  }, [subject, pace]);
  return reading;
}

export function attempt<T>(request: Promise<T>): Promise<Reading<T>> {
  return request.then(
    (value) => ({ value, at: Date.now(), failure: undefined }),
    (failure: Failure) => ({ failure }),
  );
}
