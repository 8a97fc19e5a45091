import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { savePosition } from './position.js';

const TYPING_PAUSE = 300;

/** What the operator looks at. It lives in the URL's fragment, which no proxy rewrites, so that a link can be shared. */
export interface Place {
  readonly key: string;
  readonly search: string;
}

export function linkTo(place: Partial<Place>): string {
  return `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`;
}

function current(): Place {
  const fields = new URLSearchParams(location.hash.slice(1));
  return { key: fields.get('key') ?? '', search: fields.get('search') ?? '' };
}

export interface Navigation {
  readonly place: Place;
  /** What the search box shows. The place follows it after a pause. */
  readonly typed: string;
  type(text: string): void;
  /** Goes to the search for what is typed, without the pause. */
  submit(): void;
}

export function useNavigation(): Navigation {
  const [{ place, restore }, setVisit] = useState<{ place: Place; restore?(): void }>({ place: current() });
  const [typed, setTyped] = useState(place.search);
  const positions = useRef(new Map<string, () => void>()).current;

  /** Typing must keep its focus, so it does not return to an earlier position. */
  function follow(returning: boolean): void {
    const next = current();
    if (!place.key) positions.set(linkTo(place), savePosition());
    setVisit({ place: next, restore: returning ? positions.get(linkTo(next)) : undefined });
    setTyped(next.search);
  }

  function submit(): void {
    if (typed === place.search) return;
    const url = location.pathname + location.search + linkTo({ search: typed });
    // One step back leaves the search, however many letters it has.
    history[place.search ? 'replaceState' : 'pushState'](null, '', url);
    follow(false);
  }

  useLayoutEffect(() => {
    // The browser would restore the scroll before the view is there.
    history.scrollRestoration = 'manual';
    if (restore) restore();
    else scrollTo(0, 0);
    const onHashChange = (): void => follow(true);
    addEventListener('hashchange', onHashChange);
    return () => removeEventListener('hashchange', onHashChange);
  }, [place]);

  useLayoutEffect(() => {
    const timer = setTimeout(submit, TYPING_PAUSE);
    return () => clearTimeout(timer);
  }, [typed, place]);

  return { place, typed, type: setTyped, submit };
}
