const MOST_ENTRIES = 250;
const MOST_CHARACTERS = 64_000;
const MOST_STEPS = 20_000;
const LONGEST_NAME = 200;

/** Bounds one list in a report, and the search for its entries, however many locks a process has. */
export class Budget {
  /** A limit was reached, so the list is incomplete. */
  cut = false;
  private entries = MOST_ENTRIES;
  private characters = MOST_CHARACTERS;
  private steps = MOST_STEPS;

  /** Counts one step of the search, and says whether it is within the limit. */
  step(): boolean {
    return this.allow(this.steps-- > 0);
  }

  /** Whether one more entry fits, with keys of this length. */
  add(characters: number): boolean {
    return this.allow(this.entries-- > 0 && (this.characters -= characters) >= 0);
  }

  private allow(allowed: boolean): boolean {
    this.cut ||= !allowed;
    return allowed;
  }
}

interface Names {
  readonly name?: string;
  readonly method?: string;
}

/** What a report calls a hold or a wait. */
export function namesOf({ name, method }: Names): Names {
  return { name: name?.slice(0, LONGEST_NAME), method: method?.slice(0, LONGEST_NAME) };
}
