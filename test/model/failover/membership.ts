import type { Hold } from './hold.js';
import type { Info, Master, Name, View } from './master.js';
import type { Link } from './network.js';
import { recover, type Recovery } from './recovery.js';
import type { Shard } from './shard.js';
import { BEAT, FORGET, LEASE, RESEND_AFTER, type World } from './world.js';

interface Owner {
  readonly name: number;
  readonly main: Link;
  readonly holds: readonly Hold[];
}

/** Which master a process is on, and what it may do there. Its two threads share this. */
export class Membership {
  info?: Info;
  private readonly lease: number;
  private olderGoneAt = 0;
  /** Its master is its first, and was never promoted. */
  private original = false;
  /** The members of the roster that it read last. */
  private memory = { roster: 0, members: [] as readonly Name[], at: -Infinity };
  private readOn = 0;
  private readonly met = new Set<number>();
  private settledAt = 0;
  private doubtsUntil = 0;
  private open = false;
  private trustedUntil = 0;
  private acknowledged = 0;
  private lapses = 0;
  private recovery?: { steps: Recovery; next: ReturnType<Recovery['next']> };
  private sendAt = 0;

  constructor(
    private readonly world: World,
    private readonly shard: Shard,
    private readonly process: Owner,
  ) {
    this.lease = world.strict ? LEASE : world.churn.pick(world.habits.memberLeases);
  }

  /** Whether a lapse leaves this hold alone. */
  spares(hold: Hold) {
    return !this.world.strict && (hold.lease > this.lease || hold.renewedAstray === true);
  }

  /** The roster script, with what the process has to say as of now. */
  visit(checksIn: boolean) {
    const { world, memory, lease } = this;
    const { name } = this.process;
    const sentAt = world.now;
    const remembers = !world.strict && memory.roster > 0 && sentAt < memory.at + FORGET;
    const says = {
      process: name,
      lease,
      checksIn,
      memory: remembers ? memory : undefined,
      openOn: this.open ? this.info!.identity : 0,
      readOn: this.readOn,
      known: world.oracle.knownTo(name),
    };
    return (master: Master) => ({ ...master.visit(says), sentAt });
  }

  remember(view: View & { sentAt: number }) {
    const { world, memory } = this;
    world.oracle.onRead(this.process.name, view);
    if (view.sentAt < memory.at) return;
    this.memory = { roster: view.roster, members: view.names, at: view.sentAt };
    this.readOn = this.info!.identity;
  }

  leave() {
    const { name, main } = this.process;
    main.send((master) => (master.leave(name), () => {}));
  }

  get live() {
    const { world } = this;
    return world.now < this.trustedUntil || (this.trustedUntil > 0 && !world.obeys('a lapse ends all holds'));
  }

  get recovered() {
    return !!this.info && !this.recovery;
  }

  get hasMoved() {
    return this.met.size > 1;
  }

  get mayGrant() {
    return this.recovered && this.live && this.open && this.world.now >= this.doubtsUntil;
  }

  get mayRenew() {
    const { world } = this;
    const settled = world.now >= this.settledAt || !world.obeys('renewals wait for stragglers');
    return this.mayGrant || (this.recovered && this.live && settled);
  }

  step(link: Link) {
    const { now } = this.world;
    this.noticeLapse();
    if (now < this.sendAt || (!this.recovered && link !== this.process.main)) return;
    this.sendAt = now + RESEND_AFTER;
    if (this.recovery) this.continueRecovery();
    else this.checkIn(link);
  }

  /**
   * Sends a script once. `then` is not called if a message is lost, or the answer counts for nothing.
   * `sharesCheck`: it runs on any server, and counts if the first and last scripts of its write met the right one.
   */
  ask<T>(
    link: Link,
    script: (master: Master) => T,
    then: (answer: T) => void,
    { guarded = true, neverVoid = false, sharesCheck = false } = {},
  ) {
    const { world, info, lapses } = this;
    const onMain = link === this.process.main;
    link.send((master) => {
      const { info: found, age, open } = master;
      if (guarded && found.identity !== info?.identity) {
        if (sharesCheck) script(master);
        return () => this.info === info && this.meet(found, age, open, onMain);
      }
      const answer = script(sharesCheck ? link.between(master) : master);
      return () => {
        this.noticeLapse();
        if (neverVoid) return then(answer);
        if (this.info !== info && world.obeys('an answer from a master left is void')) return;
        if (this.lapses !== lapses && world.obeys('an answer after a lapse is void')) return;
        then(answer);
      };
    });
  }

  private noticeLapse() {
    if (this.trustedUntil === 0 || this.live) return;
    this.trustedUntil = 0;
    this.lapses++;
    if (this.world.obeys('a process that lapsed waits again')) this.acknowledged = 0;
    for (const hold of this.process.holds)
      if (this.spares(hold)) hold.outlivedLapse = true;
      else if (!hold.ended || this.world.obeys('a lapse ends what is left of holdAtLeast')) hold.lost = true;
    this.world.count('lapses');
  }

  private meet(found: Info, age: number, open: boolean, onMain: boolean) {
    const { world, info: last } = this;
    const { now } = world;
    if (!onMain && world.obeys('the thread stays on the recovered identity')) return;
    const replaced = found.identity === last?.predecessor && now < this.settledAt + this.lease;
    if (replaced && world.obeys('a process does not go back to the predecessor')) return;
    // Also a join that was acknowledged, but never led to a check-in in time.
    if (!this.live && world.obeys('a process that lapsed waits again')) this.acknowledged = 0;
    if (this.met.has(found.identity)) world.count('returns to a master left');
    this.met.add(found.identity);
    const follows =
      !last || (found.predecessor ? found.predecessor === last.identity : found.runId === last.runId);
    const third = this.lease / 3;
    const unsuspected = this.original && !open;
    const fromArrival = world.obeys('a master out of line is timed from arrival');
    const doubtEnds = world.strict
      ? now + third - (fromArrival ? 0 : age)
      : unsuspected
        ? 0
        : this.olderGoneAt;
    this.doubtsUntil = !follows && world.obeys('a master out of line is doubted') ? doubtEnds : 0;
    this.olderGoneAt = now + third - age;
    this.settledAt = Math.max(this.olderGoneAt, follows ? 0 : doubtEnds);
    this.original = !found.predecessor && (!last || (follows && this.original));
    this.info = { ...found };
    this.open = false;
    this.sendAt = now;
    if (!onMain || !world.obeys('holds are taken again')) return;
    const steps = recover(world, this.process, this);
    this.recovery = { steps, next: steps.next() };
    this.step(this.process.main);
  }

  private continueRecovery() {
    const { steps, next } = this.recovery!;
    if (next.done) return;
    this.ask(this.process.main, next.value(), (answer) => {
      if (this.recovery?.next !== next) return;
      const after = steps.next(answer);
      this.recovery = after.done ? undefined : { steps, next: after };
      this.sendAt = 0;
      this.step(this.process.main);
    });
  }

  private checkIn(link: Link) {
    const { world } = this;
    const sentAt = world.now;
    this.ask(link, this.visit(true), (view) => {
      const { open, stamp } = view;
      this.remember(view);
      if (open && !this.open) for (const hold of this.process.holds) hold.doubts++;
      this.open ||= open;
      const joined = world.obeys('a member that was added again waits again')
        ? stamp === this.acknowledged
        : this.acknowledged !== 0;
      if (joined || !world.obeys('replicas acknowledge a join')) {
        if (this.trustedUntil === 0) world.oracle.onJoined(this.process.name, view.at);
        this.trustedUntil = Math.max(this.trustedUntil, sentAt + this.lease);
        this.sendAt = sentAt + (!this.open ? 2 : world.strict ? this.lease / 3 : BEAT);
      } else if (link === this.process.main) this.waitForReplicas(stamp);
    });
  }

  private waitForReplicas(stamp: number) {
    const script = (master: Master) => this.shard.replicateJoin(master, stamp);
    this.ask(this.process.main, script, (replicated) => {
      if (!replicated) return;
      this.acknowledged = stamp;
      this.sendAt = 0;
    });
  }
}
