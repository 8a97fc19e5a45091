import type { Hold } from './hold.js';
import type { Info, Master } from './master.js';
import type { Link } from './network.js';
import { recover, type Recovery } from './recovery.js';
import type { Shard } from './shard.js';
import { LEASE, RESEND_AFTER, THIRD, type World } from './world.js';

interface Owner {
  readonly name: number;
  readonly main: Link;
  readonly holds: readonly Hold[];
}

/** Which master a process is on, and what it may do there. Its two threads share this. */
export class Membership {
  private info?: Info;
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
  ) {}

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

  /** Sends a script once. `then` is not called if a message is lost, or the answer counts for nothing. */
  ask<T>(
    link: Link,
    script: (master: Master) => T,
    then: (answer: T) => void,
    { guarded = true, neverVoid = false } = {},
  ) {
    const { world, info, lapses } = this;
    const onMain = link === this.process.main;
    link.send((master) => {
      const { info: found, age } = master;
      if (guarded && found.identity !== info?.identity)
        return () => this.info === info && this.meet(found, age, onMain);
      const answer = script(master);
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
      if (!hold.ended || this.world.obeys('a lapse ends what is left of holdAtLeast')) hold.lost = true;
    this.world.count('lapses');
  }

  private meet(found: Info, age: number, onMain: boolean) {
    const { world, info: last } = this;
    const { now } = world;
    if (!onMain && world.obeys('the thread stays on the recovered identity')) return;
    const replaced = found.identity === last?.predecessor && now < this.settledAt + LEASE;
    if (replaced && world.obeys('a process does not go back to the predecessor')) return;
    // Also a join that was acknowledged, but never led to a check-in in time.
    if (!this.live && world.obeys('a process that lapsed waits again')) this.acknowledged = 0;
    if (this.met.has(found.identity)) world.count('returns to a master left');
    this.met.add(found.identity);
    const follows =
      !last || (found.predecessor ? found.predecessor === last.identity : found.runId === last.runId);
    const fromArrival = !follows && world.obeys('a master out of line is timed from arrival');
    this.settledAt = now + THIRD - (fromArrival ? 0 : age);
    this.doubtsUntil = follows || !world.obeys('a master out of line is doubted') ? 0 : this.settledAt;
    this.info = { ...found };
    this.open = false;
    this.sendAt = now;
    if (!onMain || !world.obeys('holds are taken again')) return;
    const steps = recover(world, this.process);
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
    const script = (master: Master) => master.visit(this.process.name, true);
    this.ask(link, script, ({ open, stamp }) => {
      this.open ||= open;
      const joined = world.obeys('a member that was added again waits again')
        ? stamp === this.acknowledged
        : this.acknowledged !== 0;
      if (joined || !world.obeys('replicas acknowledge a join')) {
        this.trustedUntil = Math.max(this.trustedUntil, sentAt + LEASE);
        this.sendAt = sentAt + (this.open ? THIRD : 2);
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
