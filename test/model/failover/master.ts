import { type Entry, Locks } from './locks.js';
import { GRACE, LEASE, type World } from './world.js';

interface Member {
  readonly process: number;
  /** Differs each time that the process is added. */
  readonly stamp: number;
  readonly checkedInOn: number;
  readonly lapses: number;
}

interface Roster {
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
  answersUntil = Infinity;
  private roster?: Roster;

  constructor(
    private readonly world: World,
    public info: Info,
    loaded?: Snapshot,
  ) {
    this.locks = new Locks(world, loaded?.entries ?? []);
    this.roster = loaded?.roster;
  }

  /** How long ago the roster first saw this identity. */
  get age() {
    return this.roster?.writtenUnder === this.info.identity ? this.world.now - this.roster.firstSeen : 0;
  }

  snapshot(): Snapshot {
    return { identity: this.info.identity, entries: this.locks.entries, roster: this.roster };
  }

  /** The roster script: a check-in if the process has recovered on this identity, else a look. */
  visit(process: number, checksIn: boolean) {
    const { world } = this;
    const { now } = world;
    const { identity } = this.info;
    const roster = this.roster?.writtenUnder === identity ? this.roster : this.adopt(this.roster);
    const fromChange = world.obeys('an absent member is dropped a grace after the change');
    const staying = roster.members.filter(
      ({ checkedInOn, lapses }) =>
        now < (checkedInOn === identity || !fromChange ? lapses : roster.firstSeen + this.grace),
    );
    let own = staying.find((member) => member.process === process);
    own ??= { process, stamp: world.newName(), checkedInOn: 0, lapses: now + LEASE };
    if (checksIn) own = { ...own, checkedInOn: identity, lapses: now + LEASE };
    const members = [...staying.filter((member) => member.process !== process), own];
    const allHere =
      members.every(({ checkedInOn }) => checkedInOn === identity) ||
      !world.obeys('grants wait for every member');
    const pausedUntil = now < roster.pausedUntil ? roster.pausedUntil : 0;
    const open = roster.open || (checksIn && allHere && pausedUntil === 0);
    this.roster = { ...roster, members, pausedUntil, open };
    return { open, stamp: own.stamp, members: members.map((member) => member.process) };
  }

  private get grace() {
    return this.world.obeys('the grace has a third for a deposed master') ? GRACE : LEASE;
  }

  private adopt(found?: Roster): Roster {
    const { world, grace } = this;
    const { now } = world;
    const { identity, predecessor, runId, startedAt } = this.info;
    if (found?.runId === runId && predecessor === 0)
      return { ...found, writtenUnder: identity, firstSeen: now };
    const unknown = !found
      ? world.obeys('a missing roster pauses grants')
      : (found.writtenUnder !== predecessor && world.obeys('a master that went unseen pauses grants')) ||
        (found.pausedUntil > 0 && world.obeys('a pause outlasts a failover'));
    let pausedUntil = unknown ? now + grace : 0;
    if (now < startedAt + grace && world.obeys('a young server pauses grants')) {
      const from = world.obeys('a young server is timed from first sight') ? now : startedAt;
      pausedUntil = Math.max(pausedUntil, from + grace);
    }
    return {
      writtenUnder: identity,
      runId,
      firstSeen: now,
      pausedUntil,
      open: false,
      members: found?.members ?? [],
    };
  }
}
