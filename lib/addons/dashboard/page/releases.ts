import { useRef, useState } from 'preact/hooks';
import type { ExplainedHolder } from '../../../reports/views.js';
import { attempt } from './reading.js';
import * as server from './server.js';

/** The holder as it was shown: a refresh must not put its successor into the question. */
export interface Target {
  readonly key: string;
  readonly holder: ExplainedHolder;
}

/** What is known of the latest release of one holder. `gone`: it was not there to release. */
export interface Release extends Target {
  readonly state: 'sent' | 'released' | 'gone' | 'refused' | 'unknown';
  readonly failure?: server.Failure;
  /** An earlier request for this holder may have run. */
  readonly repeated: boolean;
}

export interface Releases {
  readonly all: Release[];
  /** Resolves to whether the holder is known to be gone. */
  send(target: Target): Promise<boolean>;
  dismiss(release: Release): void;
}

export const idOf = ({ key, holder }: Target): string => `${holder.owner} ${key}`;

/** Kept above the views, as an answer can come after the operator has gone elsewhere. */
export function useReleases(onAnswer: () => void): Releases {
  const [all, setAll] = useState<Release[]>([]);
  const unanswered = useRef(new Set<string>()).current;

  async function send(target: Target): Promise<boolean> {
    const id = idOf(target);
    const repeated = unanswered.has(id);
    // Of other holders, only what went wrong or is under way is still news.
    const stays = (other: Release): boolean =>
      idOf(other) !== id && (other.state === 'sent' || !!other.failure);
    const show = (state: Release['state'], failure?: server.Failure): void =>
      setAll((others) => [...others.filter(stays), { ...target, state, failure, repeated }]);

    show('sent');
    const { value, failure } = await attempt(server.release(target.key, target.holder.owner));
    if (failure && !failure.refused) unanswered.add(id);
    if (failure) show(failure.refused ? 'refused' : 'unknown', failure);
    else show(value?.released ? 'released' : 'gone');
    onAnswer();
    return !failure;
  }

  return { all, send, dismiss: (release) => setAll((last) => last.filter((each) => each !== release)) };
}
