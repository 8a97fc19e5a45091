import { type Entry, Locks } from './locks.js';
import { FORGET, GATHER, GRACE, LEASE, type World } from './world.js';

export interface Name {
  readonly process: number;
  /** 0 for one that has left. */
  readonly lease: number;
}

/** The arguments of the roster script. */
interface Says extends Name {
  readonly checksIn: boolean;
  readonly memory?: { roster: number; members: readonly Name[] };
  /** The identity on which it has seen grants open. */
  readonly openOn: number;
  /** That of the roster that it read last, for the run that vouches for any. */
  readonly readOn: number;
  /** For the oracle only. */
  readonly known: ReadonlyMap<number, number>;
}

export type View = ReturnType<Master['visit']>;

interface Member extends Name {
  /** Differs each time that the process is added. */
  readonly stamp: number;
  readonly checkedInOn: number;
  readonly lapses: number;
}

interface Roster {
  /** Stands for the pair of `id` and `since`. */
  readonly name: number;
  /** The lease of the first to see it, for the run without a grace for each member. */
  readonly lease: number;
  readonly writtenUnder: number;
  readonly runId: number;
  readonly firstSeen: number;
  /** 0 once a visit has seen that it is over. */
  readonly pausedUntil: number;
  readonly open: boolean;
  readonly members: readonly Member[];
}

/** What a replica or a disk has. */
export interface Snapshot {
  readonly identity: number;
  readonly entries: readonly Entry[];
  readonly roster?: Roster;
}

/** What `INFO` says. */
export interface Info {
  readonly identity: number;
  /** 0 for none. */
  readonly predecessor: number;
  readonly runId: number;
  readonly startedAt: number;
}

export class Master {
  readonly locks: Locks;
  /** Orders the masters. A new identity for the same data does not change it. */
  readonly born: number;
  answersUntil = Infinity;
  stray = false;
  roster?: Roster;
  /** For the oracle only. */
  private gathering?: { until: number; known: Map<number, number>; survivors: boolean };

  constructor(
    private readonly world: World,
    public info: Info,
    loaded?: Snapshot,
  ) {
    this.locks = new Locks(world, loaded?.entries ?? []);
    this.roster = loaded?.roster;
    this.born = info.runId;
  }

  /** How long ago the roster first saw this identity. */
  get age() {
    return this.roster?.writtenUnder === this.info.identity ? this.world.now - this.roster.firstSeen : 0;
  }

  get open() {
    return this.roster?.writtenUnder === this.info.identity && this.roster.open;
  }

  snapshot(): Snapshot {
    return { identity: this.info.identity, entries: this.locks.entries, roster: this.roster };
  }

  evictRoster() {
    this.roster = undefined;
    this.world.count('rosters evicted');
  }

  leave(process: number) {
    const { roster, world } = this;
    if (!roster) return;
    const gone = { lease: 0, lapses: world.now + LEASE };
    const members = roster.members.map((one) => (one.process === process ? { ...one, ...gone } : one));
    this.roster = { ...roster, members };
  }

  /** The roster script: a check-in if the process has recovered on this identity, else a look. */
  visit(says: Says) {
    const { world } = this;
    const { now } = world;
    const { identity } = this.info;
    const { process, lease, checksIn, memory } = says;
    const roster = this.roster?.writtenUnder === identity ? this.roster : this.adopt(says, this.roster);
    const enter = (name: Name): Member => ({
      process: name.process,
      lease: name.lease,
      stamp: world.newName(),
      checkedInOn: 0,
      lapses: now + name.lease,
    });
    this.witness(says, roster);

    const listed = [...roster.members];
    if (memory && memory.roster !== roster.name && world.obeys('survivors write whom they remember'))
      for (const name of memory.members)
        if (!listed.some((one) => one.process === name.process)) listed.push(enter(name));

    const fromChange = world.obeys('an absent member is dropped a grace after the change');
    const ownGrace = world.obeys('a member is awaited for its own grace');
    const staying = listed.filter(({ checkedInOn, lapses, lease }) => {
      if (lease === 0) return !roster.open || now < lapses;
      const dropped = roster.firstSeen + this.graceOf(ownGrace ? lease : roster.lease);
      return now < (checkedInOn === identity || !fromChange ? lapses : dropped);
    });
    let own = staying.find((member) => member.process === process) ?? enter(says);
    if (checksIn) own = { ...own, checkedInOn: identity, lapses: now + lease };
    const members = [...staying.filter((member) => member.process !== process), own];
    const names = members.filter(({ lease }) => lease > 0);
    const allHere =
      names.every(({ checkedInOn }) => checkedInOn === identity) ||
      !world.obeys('grants wait for every member');
    const { strict } = world;
    const vanished =
      says.readOn === identity && !this.roster && !world.obeys('only an open roster is vouched for');
    const vouches = (says.openOn === identity || vanished) && !strict;
    const pausedUntil = now < roster.pausedUntil && !vouches ? roster.pausedUntil : 0;
    const open = roster.open || vouches || (checksIn && allHere && pausedUntil === 0);
    this.roster = { ...roster, members, pausedUntil, open };
    return {
      open,
      stamp: own.stamp,
      members: members.map((member) => member.process),
      names,
      roster: roster.name,
      at: now,
      born: this.born,
    };
  }

  private witness({ known, process }: Says, roster: Roster) {
    const { gathering, world } = this;
    if (!gathering) return;
    if (world.now >= gathering.until) {
      this.gathering = undefined;
      const listed = roster.members.map((member) => member.process);
      return world.oracle.onGathered(this.born, gathering.known, listed, gathering.survivors);
    }
    for (const [name, at] of [...known, [process, world.now] as const]) {
      if (world.now >= at + FORGET) continue;
      gathering.known.set(name, Math.max(at, gathering.known.get(name) ?? 0));
      if (known.get(name) === at && at < roster.firstSeen) gathering.survivors = true;
    }
  }

  private graceOf(lease: number) {
    return this.world.obeys('the grace has a third for a deposed master') ? (lease * 4) / 3 : lease;
  }

  private adopt({ memory, lease }: Says, found?: Roster): Roster {
    const { world } = this;
    const { now } = world;
    const { identity, predecessor, runId, startedAt } = this.info;
    if (found?.runId === runId && predecessor === 0)
      return { ...found, writtenUnder: identity, firstSeen: now };
    const { strict } = world;
    const isRecent = ({ lease, lapses }: Member) => lease > 0 && now < lapses - lease + FORGET;
    if (!strict && !found?.members.some(isRecent)) found = undefined;
    const young = now < startedAt + GRACE && world.obeys('a young server pauses grants');
    const promoted = predecessor !== 0 && world.obeys('a promoted server without a roster gathers');
    const untouched = !strict && !memory && !promoted;
    const unknown = !found
      ? !untouched && world.obeys('a missing roster pauses grants')
      : (found.writtenUnder !== predecessor && world.obeys('a master that went unseen pauses grants')) ||
        (found.pausedUntil > 0 && world.obeys('a pause outlasts a failover'));
    const pause = strict ? this.graceOf(lease) : world.obeys('a roster in doubt gathers') ? GATHER : 0;
    const pausedUntil = unknown || young ? now + pause : 0;
    if (pausedUntil && !strict) this.gathering = { until: now + GATHER, known: new Map(), survivors: false };
    const members = found?.members ?? [];
    const name = world.newName();
    return { name, lease, writtenUnder: identity, runId, firstSeen: now, pausedUntil, open: false, members };
  }
}
