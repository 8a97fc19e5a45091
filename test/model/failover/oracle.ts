import type { Hold } from './hold.js';
import type { View } from './master.js';
import { FORGET, type World } from './world.js';

/**
 * Says which overlaps lie in the corners that docs/internals/failover.md names. It keeps its own record of who has read whose name,
 * so a process that forgets a name, or fails to pass it on, is not excused.
 */
export class Oracle {
  /** When each process last read each name. Replaced and never changed, so a request can carry it. */
  private readonly read = new Map<number, ReadonlyMap<number, number>>();
  private readonly joinedAt = new Map<number, number>();
  private readonly gatherings: { born: number; absent: Set<number>; corner: string }[] = [];

  constructor(private readonly world: World) {}

  onJoined(process: number, at: number) {
    this.joinedAt.set(process, at);
  }

  onRead(process: number, { members, at }: View) {
    const read = new Map([...this.knownTo(process)].filter(([, when]) => at < when + FORGET));
    for (const member of members) read.set(member, Math.max(at, read.get(member) ?? 0));
    this.read.set(process, read);
  }

  knownTo(process: number): ReadonlyMap<number, number> {
    return this.read.get(process) ?? new Map();
  }

  /** A whole gathering time has passed. `known` is what those who came in it had read. */
  onGathered(
    born: number,
    known: ReadonlyMap<number, number>,
    listed: readonly number[],
    survivors: boolean,
  ) {
    const absent = new Set<number>();
    for (const [process, joinedAt] of this.joinedAt)
      if (!listed.includes(process) && !((known.get(process) ?? -1) > joinedAt)) absent.add(process);
    this.gatherings.push({
      born,
      absent,
      corner: survivors ? 'B unknown to the survivors' : 'A only newcomers came',
    });
  }

  excuse(hold: Hold, lapsed: boolean) {
    if (hold.renewedAstray) return 'D renewed during a block';
    if (hold.outlivedLapse || lapsed) return 'C long hold after a lapse';
    const { process } = hold.claim;
    const gathering = this.gatherings.findLast(
      ({ born, absent }) => hold.grantedOn < born && absent.has(process),
    );
    return gathering?.corner;
  }
}
