import { ChurnMap } from '../common/churn-map.js';
import type { Claim } from '../store/lock-store.js';
import { Line } from './line.js';
import type { Runtime } from './runtime.js';

/** The lines of this process. A line exists only while somebody stands in it. */
export class Lines {
  private readonly exclusives = new ChurnMap<string, Line>();
  private readonly others = new ChurnMap<string, Line>();

  constructor(private readonly runtime: Runtime) {}

  exclusive(key: string): Line | undefined {
    return this.exclusives.get(key);
  }

  for({ key, owner, mode, permits }: Claim): Line {
    const lines = mode === 'exclusive' ? this.exclusives : this.others;
    // A fair waiter has its own place in the store's queue, and so a line to itself.
    const name = mode === 'exclusive' ? key : `${mode} ${mode === 'fair' ? owner : permits} ${key}`;
    let line = lines.get(name);
    if (!line) lines.set(name, (line = new Line(this.runtime, lines, name)));
    return line;
  }
}
