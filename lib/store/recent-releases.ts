import { real } from '../common/clock.js';
import type { LockMode } from '../common/mode.js';
import type { Claim } from './lock-store.js';
import { pause } from './connection/delay.js';

/** Resolves to false if it is worth another try. `keepUntil` is 0, or the end of a `holdAtLeast`. */
type Resend = (claim: Claim, keepUntil: number) => Promise<boolean>;

type Fields = (string | number)[];

/** Releases as one text: many small objects that live for seconds would be dear to the garbage collector. */
interface Pack {
  readonly text: string;
  /** When the last of them was answered. */
  readonly at: number;
  /** It has yet to be sent again. */
  due: boolean;
  resends: number;
}

// How far back from a master's last answer its releases are kept.
const WINDOW = 5000;
// A master that stays in reach for this long after its last answer has passed them on.
const LONGEST_KEEP = 60_000;
// For all masters together: some 200,000 releases of short keys.
const MOST_CHARACTERS = 16_000_000;
const FIELDS_PER_RELEASE = 4;
const RELEASES_PER_PACK = 64;
const LONGEST_PACKING = 1000;
// On a Cluster each release is a script call of its own, and a thousand at once would hold up renewals and new releases.
const PACKS_AT_ONCE = { cluster: 1, other: 16 };
const RETRY_DELAY = 250;

/**
 * The releases that each master has answered last. Its successor may lack them, and would keep those locks for their
 * whole lease. Sending them again is safe only because an owner never takes a key again that it has released.
 */
export class RecentReleases {
  private readonly byMaster = new Map<string, MasterReleases>();

  constructor(
    private readonly resend: Resend,
    private readonly isInReach: (master: string) => boolean,
    private readonly isClustered: () => boolean,
  ) {}

  get empty(): boolean {
    return this.byMaster.size === 0;
  }

  get fresh(): boolean {
    return [...this.byMaster.values()].some(({ lastAt }) => real.now() - lastAt < WINDOW);
  }

  /** The master is known to have served at `servedAt` or later. */
  add(master: string, claim: Claim, keepUntil: number, servedAt: number): void {
    let releases = this.byMaster.get(master);
    if (!releases) this.byMaster.set(master, (releases = new MasterReleases(this.resend, this.isClustered)));
    releases.add(claim, keepUntil, servedAt, MOST_CHARACTERS / this.byMaster.size);
  }

  resendAll(masters: Iterable<string> = this.byMaster.keys()): void {
    for (const master of masters) void this.byMaster.get(master)?.resendAll(() => this.isInReach(master));
  }

  forgetOld(time: number): void {
    for (const [master, releases] of this.byMaster) {
      if (!releases.resending && time - releases.lastAt > LONGEST_KEEP && this.isInReach(master))
        this.byMaster.delete(master);
    }
  }

  clear(): void {
    for (const releases of this.byMaster.values()) releases.clear();
    this.byMaster.clear();
  }
}

class MasterReleases {
  lastAt = 0;
  resending = false;
  private packs: Pack[] = [];
  private characters = 0;
  private loose: Fields = [];
  private looseSince = 0;

  constructor(
    private readonly resend: Resend,
    private readonly isClustered: () => boolean,
  ) {}

  add({ key, owner, mode }: Claim, keepUntil: number, servedAt: number, mostCharacters: number): void {
    const time = real.now();
    if (
      this.loose.length >= RELEASES_PER_PACK * FIELDS_PER_RELEASE ||
      time - this.looseSince > LONGEST_PACKING
    ) {
      this.pack();
      // The new master's answers say nothing of what the old one passed on.
      this.trim(this.resending ? -Infinity : servedAt - WINDOW, mostCharacters);
      this.looseSince = time;
    }
    this.loose.push(key, owner, mode, keepUntil);
    this.lastAt = time;
  }

  /** The newest first, as they are the likeliest to be lost. A further reconnect does not put the others off. */
  async resendAll(isInReach: () => boolean): Promise<void> {
    this.pack();
    for (const pack of this.packs) pack.due = true;
    if (this.resending) return;
    this.resending = true;
    let giveUpAt = real.now() + LONGEST_KEEP;
    let failedEarly: Pack[] | undefined = [];
    for (let due; (due = this.packs.filter((pack) => pack.due)).length > 0;) {
      due.sort((a, b) => b.resends - a.resends);
      const atOnce = this.isClustered() ? PACKS_AT_ONCE.cluster : PACKS_AT_ONCE.other;
      const round = due.slice(-atOnce);
      const outcomes = await Promise.all(round.map((pack) => this.resendPack(pack)));
      failedEarly?.push(...round.filter((_, at) => !outcomes[at]));
      if (failedEarly && outcomes.includes(true)) {
        // The master could not serve yet, which must not put the newest behind all others.
        for (const pack of failedEarly) pack.resends--;
        failedEarly = undefined;
      }
      // Only a master that is there and goes on refusing is given up on.
      if (outcomes.includes(true) || !isInReach()) giveUpAt = real.now() + LONGEST_KEEP;
      else if (real.now() > giveUpAt) this.clear();
      if (outcomes.includes(false)) await pause(RETRY_DELAY);
    }
    this.resending = false;
  }

  clear(): void {
    this.packs = [];
    this.characters = 0;
  }

  private async resendPack(pack: Pack): Promise<boolean> {
    // Before the sending, so that a further failover meanwhile makes it due again.
    pack.due = false;
    pack.resends++;
    const fields = JSON.parse(pack.text) as Fields;
    const sent: Promise<boolean>[] = [];
    for (let at = 0; at < fields.length; at += FIELDS_PER_RELEASE) {
      const [key, owner, mode, keepUntil] = fields.slice(at, at + FIELDS_PER_RELEASE) as [
        string,
        string,
        LockMode,
        number,
      ];
      sent.push(this.resend({ key, owner, mode, permits: 0 }, keepUntil));
    }
    const done = (await Promise.all(sent)).every(Boolean);
    pack.due ||= !done;
    return done;
  }

  private pack(): void {
    if (this.loose.length === 0) return;
    const text = JSON.stringify(this.loose);
    this.packs.push({ text, at: this.lastAt, due: false, resends: 0 });
    this.characters += text.length;
    this.loose = [];
  }

  private trim(oldest: number, mostCharacters: number): void {
    while (this.packs[0] && (this.packs[0].at < oldest || this.characters > mostCharacters)) {
      this.characters -= this.packs.shift()!.text.length;
    }
  }
}
