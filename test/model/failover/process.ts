import { type Hold, isWanted } from './hold.js';
import { type Claim, TICKET } from './locks.js';
import type { Master } from './master.js';
import { Membership } from './membership.js';
import { Link, type Network } from './network.js';
import { Passing } from './passing.js';
import type { Shard } from './shard.js';
import { RESEND_AFTER, type World } from './world.js';

/** A call that waits for its lock, under one owner however often it asks. */
interface Call {
  readonly claim: Claim;
  readonly lease: number;
  readonly givesUpAt: number;
  /** The hold that is handed over, or the ticket that is resumed. */
  from?: Claim;
  sendAt: number;
}

/** An application that takes locks at random, with a main thread and a renewal thread. */
export class Process {
  readonly name: number;
  readonly main: Link;
  readonly thread: Link;
  holds: Hold[] = [];
  private calls: Call[] = [];
  readonly membership: Membership;
  private readonly passing: Passing;
  gone = false;

  constructor(
    private readonly world: World,
    shard: Shard,
    network: Network,
    private readonly tickets: Claim[],
  ) {
    this.name = world.newName();
    this.main = new Link(world, shard, network);
    this.thread = new Link(world, shard, network);
    this.membership = new Membership(world, shard, this);
    this.passing = new Passing(world, this.membership, this.main);
  }

  /** The holds for which `lock.held` is true, or `holdAtLeast` still runs. */
  trusted() {
    const { membership } = this;
    return this.holds.filter(
      (hold) => isWanted(hold, this.world.now) && (membership.live || membership.spares(hold)),
    );
  }

  exit() {
    this.gone = true;
    this.main.stillUntil = this.thread.stillUntil = Infinity;
  }

  /** A shutdown that leaves no lock behind. */
  leave() {
    if (!this.main.running || this.holds.length > 0) return;
    this.membership.leave();
    this.exit();
    this.world.count('clean shutdowns');
  }

  step() {
    const { main, thread, membership } = this;
    if (!thread.running) return;
    thread.readWaitingReplies();
    if (!main.running) {
      membership.step(thread);
      for (const hold of this.holds) if (!hold.inherited) this.renew(hold, thread);
      return;
    }
    main.readWaitingReplies();
    membership.step(main);
    this.passing.step();
    const { now, dice } = this.world;
    for (const hold of this.holds) this.work(hold);
    this.holds = this.holds.filter((hold) => now < hold.deadline && !hold.lost);
    this.calls = this.calls.filter((call) => now < call.givesUpAt);
    if (this.calls.length < 2 && dice.chance(0.3)) this.startCall();
    for (const call of this.calls) this.attempt(call);
  }

  private startCall() {
    const { dice, habits } = this.world;
    // Tickets stay in the list, so they are resumed more than once.
    if (this.tickets.length > 0 && dice.chance(0.4)) this.follow(dice.pick(this.tickets.slice(-4)));
    else this.call(dice.below(habits.keys), dice.pick(habits.modes));
  }

  private follow(from: Claim) {
    this.call(from.key, from.mode, from);
  }

  private call(key: number, mode: Claim['mode'], from?: Claim) {
    const { dice, habits, now } = this.world;
    const claim = { key, mode, owner: this.world.newName(), process: this.name };
    this.calls.push({ claim, from, lease: dice.pick(habits.leases), givesUpAt: now + 90, sendAt: now });
  }

  private attempt(call: Call) {
    const { world, membership } = this;
    const { claim, from, lease } = call;
    const sentAt = world.now;
    const exempt = from && membership.recovered && !world.obeys('a hand-over or resume waits like a grant');
    if (sentAt < call.sendAt || !(membership.mayGrant || exempt)) return;
    call.sendAt = sentAt + RESEND_AFTER;
    const script = ({ locks, born }: Master) =>
      (from ? locks.transfer(from.owner, claim, lease) : locks.acquire(claim, lease)) ? born : 0;
    const then = (granted: number) => {
      if (!this.calls.includes(call)) return;
      const handed = this.holds.find((hold) => hold.claim.owner === from?.owner);
      if (handed) handed.exit = this.release(handed);
      call.from = undefined;
      if (!granted) return;
      this.calls = this.calls.filter((other) => other !== call);
      this.begin(call, sentAt, granted);
      world.count(!from ? 'grants' : from.process === TICKET ? 'resumes' : 'hand-overs');
      if (membership.hasMoved) world.count('grants after a change of master');
    };
    membership.ask(this.main, script, then, {
      guarded: world.obeys('a grant names its master'),
      sharesCheck: !world.obeys('each grant of a write checks for itself'),
    });
  }

  /** `plain`: it is renewed, and has no `holdAtLeast`. */
  private begin(
    { claim, lease }: Pick<Call, 'claim' | 'lease'>,
    sentAt: number,
    grantedOn: number,
    plain = false,
  ) {
    const { dice, habits, now } = this.world;
    const hold: Hold = {
      grantedOn,
      claim,
      lease,
      renewed: plain || (lease < 100 && dice.chance(0.9)),
      workEnds: now + 1 + dice.below(habits.longestWork),
      keepUntil: !plain && dice.chance(habits.keeps) ? now + dice.below(90) : 0,
      deadline: sentAt + lease,
      lost: false,
      ended: false,
      doubts: 0,
      sendAt: now,
    };
    this.holds.push(hold);
    return hold;
  }

  private work(hold: Hold) {
    const { dice, habits, now } = this.world;
    if (hold.lost || now >= hold.deadline) return;
    if (now >= hold.workEnds) hold.ended = true;
    this.passing.check(hold);
    const waits = hold.check && this.world.obeys('a release waits for the check');
    if (hold.ended && !hold.leaving && !waits) this.letGo(hold);
    if (!hold.ended && hold.claim.mode === 'write' && habits.modes.includes('read') && dice.chance(0.15)) {
      hold.downgradesFrom = 'write';
      hold.claim = { ...hold.claim, mode: 'read' };
    }
    this.renew(hold, this.main);
    const change = hold.exit ?? (hold.downgradesFrom && this.downgrade(hold));
    if (!change || now < hold.sendAt || !this.membership.recovered) return;
    hold.sendAt = now + RESEND_AFTER;
    const guarded = this.world.obeys('a release names its master');
    this.membership.ask(this.main, change, (then) => then(), { guarded });
  }

  private renew(hold: Hold, link: Link) {
    const { world } = this;
    const sentAt = world.now;
    const due = hold.renewed && sentAt >= hold.sendAt && hold.deadline - sentAt <= (hold.lease * 2) / 3;
    // Blocked work cannot heed its signal, so by default the thread renews on any master that has the lock.
    const anywhere = link === this.thread && !world.strict;
    if (!due || hold.ended || !isWanted(hold, sentAt) || !(anywhere || this.membership.mayRenew)) return;
    hold.sendAt = sentAt + 2;
    const allowedOn = this.membership.mayRenew && this.membership.info?.identity;
    const { check, doubts } = hold;
    let astray = false;
    const script = ({ locks, info, born }: Master) => {
      astray = anywhere && info.identity !== allowedOn;
      return { present: locks.renew(hold.claim.owner, hold.lease, check?.from.claim.owner), born };
    };
    const then = ({ present, born }: ReturnType<typeof script>) => {
      if (check) this.passing.onChecked(hold, present, born);
      if (hold.ended || !isWanted(hold, world.now)) return;
      if (present) hold.deadline = Math.max(hold.deadline, sentAt + hold.lease);
      else if (anywhere) hold.told = true;
      else if (!hold.check) hold.lost = true;
      if (present && link === this.main && hold.doubts === doubts) hold.doubts = 0;
      hold.renewedByThread ||= link === this.thread;
      hold.renewedAstray ||= present && astray;
      if (link === this.thread) world.count('renewals by the thread');
    };
    const guarded = !anywhere && world.obeys('a renewal names its master');
    this.membership.ask(link, script, then, { guarded, neverVoid: link === this.thread });
  }

  private letGo(hold: Hold) {
    const { dice, habits, now } = this.world;
    hold.leaving = true;
    hold.sendAt = now;
    if (habits.passesOn > 0 && this.passing.allows(hold) && dice.chance(habits.passesOn))
      return this.passOn(hold);
    const passes = now >= hold.keepUntil && !hold.downgradesFrom;
    if (passes && hold.claim.mode !== 'read' && dice.chance(habits.handsOver)) this.follow(hold.claim);
    else hold.exit = passes && dice.chance(habits.detaches) ? this.detach(hold) : this.release(hold);
  }

  private passOn(from: Hold) {
    const { world } = this;
    const claim = { ...from.claim, owner: world.newName() };
    this.passing.takeOver(this.begin({ claim, lease: from.lease }, world.now, from.grantedOn, true), from);
  }

  private release(hold: Hold) {
    return ({ locks }: Master) => {
      locks.release(hold.claim.owner, hold.keepUntil - this.world.now);
      return () => {
        hold.exit = undefined;
        hold.deadline = Math.min(hold.deadline, hold.keepUntil);
      };
    };
  }

  private detach(hold: Hold) {
    const ticket = { ...hold.claim, owner: this.world.newName(), process: TICKET };
    return ({ locks }: Master) => {
      const detached = locks.transfer(hold.claim.owner, ticket, 60);
      return () => {
        if (detached) this.tickets.push(ticket);
        hold.deadline = 0;
      };
    };
  }

  private downgrade(hold: Hold) {
    return ({ locks }: Master) => {
      locks.downgrade(hold.claim.owner);
      return () => {
        hold.downgradesFrom = undefined;
        this.world.count('downgrades');
      };
    };
  }
}
