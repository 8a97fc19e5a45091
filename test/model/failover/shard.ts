import { Master, type Snapshot } from './master.js';
import { LEASE, THIRD, type World } from './world.js';

/** One master at a time, with its replicas, its disk and the deposed masters that still answer. */
export class Shard {
  master: Master;
  deposed: Master[] = [];
  /** Every state that some replica may have, of this master or an earlier one. */
  private replicas: Snapshot[] = [];
  private disk?: Snapshot;
  private changedAt = -Infinity;
  private upAt = 0;

  constructor(private readonly world: World) {
    this.master = this.start(0, world.habits.youngAtFirst ? 0 : -Infinity);
  }

  step() {
    const { dice, habits, now } = this.world;
    this.deposed = this.deposed.filter((master) => now < master.answersUntil);
    const mayStray = this.deposed.length > 0 && habits.goesBack > 0 && habits.restart > 0;
    if (mayStray && dice.chance(habits.restart / 4)) this.restartDeposed();
    if (now < this.upAt) return;
    if (habits.evicts > 0 && dice.chance(habits.evicts)) this.master.evictRoster();
    const snapshot = this.master.snapshot();
    if (this.replicas.push(snapshot) > habits.lag) this.replicas.shift();
    if (dice.chance(0.01)) this.disk = snapshot;
    if (dice.chance(habits.failover + (now < this.changedAt + THIRD ? habits.nextFailover : 0))) {
      this.changedAt = now;
      if (dice.chance(habits.restart)) this.restart();
      else this.promote();
    } else if (dice.chance(0.002) && snapshot.roster?.writtenUnder === snapshot.identity) this.rename();
  }

  /** Who runs a request that was sent to `target`. A proxy can pass it on to the next master. */
  reach(target: Master) {
    const { now, dice } = this.world;
    if (now >= target.answersUntil && dice.chance(0.5)) target = this.master;
    if (now >= target.answersUntil || (target === this.master && now < this.upAt)) return undefined;
    for (const older of this.deposed) {
      if (older === target) break;
      older.answersUntil = Math.min(older.answersUntil, now + THIRD);
    }
    return target;
  }

  /** `WAIT`. A join that the promoted replica misses is not covered, so none succeeds on a deposed master. */
  replicateJoin(master: Master, stamp: number) {
    // A deposed master that has restarted has no replica to wait for. The default's join goes on there.
    if (master !== this.master) return master.stray && !this.world.strict;
    this.replicas = this.replicas.filter(({ roster }) => roster?.members.some((one) => one.stamp === stamp));
    return true;
  }

  private promote() {
    const { dice, now } = this.world;
    const replica = dice.pick(this.replicas);
    const livesOn = dice.chance(0.6);
    this.master.answersUntil = livesOn ? now + LEASE : now;
    if (livesOn) this.deposed.push(this.master);
    else this.upAt = now + dice.below(8);
    this.master = this.start(replica.identity, -Infinity, replica);
    this.world.count('failovers');
  }

  private restart() {
    const { dice, now } = this.world;
    const loaded = dice.chance(0.3) ? undefined : this.disk;
    this.master.answersUntil = now;
    this.upAt = now + dice.below(8);
    this.master = this.start(loaded && dice.chance(0.5) ? loaded.identity : 0, this.upAt, loaded);
    this.world.count('restarts');
  }

  /** It comes back as a master, and answers for as long as it would have. */
  private restartDeposed() {
    const { dice, now } = this.world;
    const old = dice.pick(this.deposed);
    const loaded = dice.chance(0.3) ? undefined : old.snapshot();
    const restarted = this.start(loaded && dice.chance(0.5) ? loaded.identity : 0, now, loaded);
    restarted.stray = true;
    restarted.answersUntil = old.answersUntil;
    old.answersUntil = now;
    this.deposed[this.deposed.indexOf(old)] = restarted;
    this.world.count('restarts of a deposed master');
  }

  /** The first replica attaches: a new identity for the same data. */
  private rename() {
    this.master.info = { ...this.master.info, identity: this.world.newName(), predecessor: 0 };
    this.replicas = [];
  }

  private start(predecessor: number, startedAt: number, loaded?: Snapshot) {
    const identity = this.world.newName();
    return new Master(this.world, { identity, predecessor, runId: identity, startedAt }, loaded);
  }
}
