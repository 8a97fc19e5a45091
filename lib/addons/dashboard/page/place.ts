import { useEffect, useState } from 'preact/hooks';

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

export function usePlace(): [place: Place, search: (text: string) => void] {
  const [place, setPlace] = useState(current);
  useEffect(() => {
    const follow = (): void => setPlace(current());
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);

  function search(text: string): void {
    // One step back leaves the search, however many letters it has.
    history[place.search ? 'replaceState' : 'pushState'](
      null,
      '',
      location.pathname + location.search + linkTo({ search: text }),
    );
    setPlace(current());
  }
  return [place, search];
}
