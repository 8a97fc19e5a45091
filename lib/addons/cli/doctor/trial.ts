// Tries the store itself. A call of the engine would retry, poll and report, and so hide what fails.
import { setTimeout as sleep } from 'node:timers/promises';
import { real } from '../../../common/clock.js';
import { type LockMode, RULES } from '../../../common/mode.js';
import type { AcquireAnswer, Granted, ReleaseAnswer, UpdateAnswer } from '../../../store/answers.js';
import type { Claim, Reply } from '../../../store/lock-store.js';
import { fail, type Finding, ok, warn } from './finding.js';
import type { Interrupt } from './interrupt.js';
import { whyNotTried } from './permissions.js';
import type { Site } from './site.js';

// Outlasts a trial on a slow link, and is all that a killed doctor leaves.
const LEASE = 10_000;
const LOOK_INTERVAL = 20;

type Answer = AcquireAnswer | UpdateAnswer | ReleaseAnswer;

/** An answer that a working endpoint would not have given. */
export class WrongAnswer extends Error {}

/** A holder keeps a rival out, renews and releases, and then the rival gets in. */
export function tryMode(site: Site, mode: LockMode): Promise<Finding> {
  return Trial.run(site, async (trial) => {
    const [holder, rival] = [trial.claim(mode), trial.claim(mode === 'read' ? 'write' : mode)];
    await trial.acquire(holder, 'granted');
    await trial.acquire(rival, 'busy');
    await trial.renew(holder);
    await trial.release(holder);
    await trial.acquire(rival, 'granted');
    await trial.release(rival);
    return ok('grants, excludes, renews and releases');
  });
}

export function tryFencing(site: Site): Promise<Finding> {
  return Trial.run(site, async (trial) => {
    const [first, second] = [await trial.drawToken(), await trial.drawToken()];
    return second > first ? ok('tokens rise') : fail('a later token was not higher');
  });
}

/** `warnings` is where the store says why its waiters poll. */
export function tryPubSub(site: Site, warnings: readonly string[], interrupt: Interrupt): Promise<Finding> {
  const { store, settings } = site.engine;
  const polling = (): string | undefined => warnings.find((line) => line.endsWith('waiters poll instead'));
  const soon = async (condition: () => boolean): Promise<boolean> => {
    const deadline = real.now() + settings.storeTimeout;
    while (!condition()) {
      if (polling() || interrupt.pending || real.now() > deadline) return false;
      await sleep(LOOK_INTERVAL);
    }
    return true;
  };

  return Trial.run(site, async (trial) => {
    const holder = trial.claim('exclusive');
    await trial.acquire(holder, 'granted');
    let heard = false;
    const watch = store.watch(holder, { onRelease: () => (heard = true), onMaybeFree: () => {} });
    try {
      const listens = await soon(() => (watch.open(), watch.live));
      await trial.release(holder);
      if (listens && (await soon(() => heard))) return ok('a release wakes its waiters at once');
      return warn(polling() ?? 'a release is not heard, so waiters get in late');
    } finally {
      watch.close();
    }
  });
}

class Trial {
  private readonly owners: string[] = [];

  private constructor(private readonly site: Site) {}

  static async run(site: Site, steps: (trial: Trial) => Promise<Finding>): Promise<Finding> {
    const obstacle = await whyNotTried(site);
    if (obstacle) return fail(obstacle);
    const trial = new Trial(site);
    try {
      return await steps(trial);
    } finally {
      await trial.sweep();
    }
  }

  claim(mode: LockMode): Claim {
    const owner = this.site.engine.newOwner();
    this.owners.push(owner);
    return { key: this.site.key, owner, mode, permits: RULES[mode].counted ? 1 : 0 };
  }

  /** As one who will wait, so that queues and rows are tried too. */
  async acquire(claim: Claim, expected: 'granted' | 'busy', fencing = false): Promise<Answer> {
    const process = `doctor${this.owners.indexOf(claim.owner)}`;
    const turn = RULES[claim.mode].takesTurns === 'never' ? undefined : { process, patience: LEASE };
    const attempt = { claim, lease: LEASE, fencing, waits: true, follows: false, turn };
    return expect('an acquire', expected, (reply) => this.site.engine.store.acquire(attempt, reply));
  }

  async renew(claim: Claim): Promise<void> {
    const depth = RULES[claim.mode].writes ? { writes: 1, reads: 0 } : { writes: 0, reads: 1 };
    await expect('a renewal', 'held', (reply) =>
      this.site.engine.store.update(claim, depth, LEASE, 'renewal', reply),
    );
  }

  async release(claim: Claim): Promise<void> {
    await expect('a release', 'released', (reply) => this.site.engine.store.release(claim, 0, reply));
  }

  async drawToken(): Promise<number> {
    const claim = this.claim('exclusive');
    const { token = 0 } = (await this.acquire(claim, 'granted', true)) as Granted;
    await this.release(claim);
    return token;
  }

  /** Not by releases: a script that was refused half way leaves what no release expects. */
  private async sweep(): Promise<void> {
    const { site } = this;
    const reads = this.owners.map((owner) => `${site.names.readScope(site.lock)}${owner}:rwlock_timeout:1`);
    // A call for each, as one forbidden key would fail them all.
    await Promise.all([...site.keys, ...reads].map((key) => site.inScript(['DEL', key], [key])));
  }
}

async function expect(
  step: string,
  expected: Answer['type'],
  send: (reply: Reply<Answer>) => void,
): Promise<Answer> {
  const answer = await new Promise(send);
  if (answer.type === 'failed') throw answer.error;
  if (answer.type !== expected)
    throw new WrongAnswer(`${step} was answered "${answer.type}" instead of "${expected}"`);
  return answer;
}
