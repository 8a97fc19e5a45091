export const LOG_CONTEXT = 'DistributedLock';

export interface Log {
  log(message: string): void;
  warn(message: string): void;
  error(message: string): void;
}

/** For each topic. Names are meant to be few, but nothing stops an app from building them out of ids. */
const MOST_NAMES = 100;

/** Warns of a mistake once for each lock name, so that one in a busy path does not flood the log. */
export class WarnOnce {
  private readonly warned = new Map<string, Set<string | undefined>>();

  constructor(private readonly log: Pick<Log, 'warn'>) {}

  /** Whether a warning would still be logged. Ask before a check that costs something. */
  isDue(topic: string, name: string | undefined): boolean {
    const names = this.warned.get(topic);
    return !names || (names.size < MOST_NAMES && !names.has(name));
  }

  /** `topic` is a constant for the kind of mistake. `name` is never a key; locks without one count as one. */
  warn(topic: string, name: string | undefined, message: () => string): void {
    if (!this.isDue(topic, name)) return;
    const names = this.warned.get(topic) ?? new Set();
    this.warned.set(topic, names.add(name));
    const last = names.size === MOST_NAMES ? ' Further warnings of this kind are not logged.' : '';
    this.log.warn(message() + last);
  }
}
