import { RULES } from '../../lib/common/mode.js';
import type { LockService } from '../../lib/index.js';
import type { HeldLock } from '../../lib/lock/held-lock.js';
import { PERMITS, type Plan, type Program, type Step } from './program.js';
import { ScopeRun, type Unit } from './scopes.js';

export interface World {
  services: LockService[];
  /** Deletes the key behind its holders' backs, and names them. */
  remove(key: string): Promise<string[]>;
  /** For each "key owner" to which a lock was passed on, the owner before it. */
  predecessors?: Map<string, string>;
}

export class WorkError extends Error {}

/** What became of one call. */
export class Call {
  /** The calls around it, nearest first. */
  readonly ancestors: Call[];
  /** Those of them whose locks were open when it was made, and when its work began. */
  readonly openAtCall: Call[];
  openAtGrant: Call[] = [];
  readonly cancel = new AbortController();
  readonly owners = new Map<string, string>();
  lock?: HeldLock;
  working = false;
  settled = false;
  /** Its key was removed under it before its work ended. */
  robbed = false;
  error?: any;
  /** The scope that it was made in, and the calls by which that kept each of its keys at the grant. */
  readonly unit?: Unit;
  readonly keptAtGrant = new Map<string, Call[]>();

  constructor(
    readonly plan: Plan,
    readonly service: number,
    parent?: Call,
    scope?: ScopeRun,
  ) {
    this.unit = scope?.nearest()?.unit;
    this.ancestors = parent ? [parent, ...parent.ancestors] : [];
    this.openAtCall = this.ancestors.filter(({ lock }) => lock!.open);
  }
}

/** Runs a program, and keeps what happened. */
export class History {
  /** In the order in which they were made, and in which their work began. */
  readonly calls: Call[] = [];
  readonly grants: Call[] = [];
  readonly scopes: ScopeRun[] = [];
  /** Each time that work began: who else worked under that key, or had it kept, and believed that it held it. */
  readonly meetings: { key: string; newcomer: Call; others: Call[]; kept: Call[] }[] = [];
  /** The longest time for which no work began or ended. */
  longestLull = 0;
  private lastProgress = performance.now();
  private readonly removed = new Set<string>();
  private readonly tasks: Promise<void>[] = [];

  constructor(private readonly world: World) {}

  async run(program: Program) {
    for (const { service, after, plan } of program) this.detach(after, () => this.call(plan, service));
    for (const task of this.tasks) await task;
  }

  wasRemoved(call: Call, key: string) {
    const hold = `${key} ${call.owners.get(key)}`;
    // If the store still had the predecessor's name, what was passed on is gone too.
    return this.removed.has(hold) || this.removed.has(`${key} ${this.world.predecessors?.get(hold)}`);
  }

  /** The calls whose holds on the key some scope keeps now. */
  keepers(key: string) {
    return [...new Set(this.scopes.map(({ unit }) => unit))].flatMap((unit) => unit.keepers(key));
  }

  anyRemoved(key: string) {
    return [...this.removed].some((entry) => entry.startsWith(`${key} `));
  }

  private detach(after: number, start: () => Promise<void>) {
    this.tasks.push(after === 0 ? start() : pause(after).then(start));
  }

  private async scope(plan: Plan, service: number, parent?: Call, outer?: ScopeRun) {
    const run = new ScopeRun(plan.throws, outer);
    const { unit } = run;
    this.scopes.push(run);
    const work = async () => {
      for (const step of plan.steps) await this.step(step, service, parent, run);
      unit.robbed ||= [...unit.kept].some(([key, calls]) => calls.some((call) => this.wasRemoved(call, key)));
      run.end();
      this.progress();
      if (plan.throws) throw new WorkError();
    };
    await this.world.services[service]!.scope(work).catch((error) => (run.error = error));
  }

  private async call(plan: Plan, service: number, parent?: Call, scope?: ScopeRun) {
    if (plan.scope) return this.scope(plan, service, parent, scope);
    const call = new Call(plan, service, parent, scope);
    const { keys, mode, reentrant, waitTime, leaseTime, holdAtLeast, cancelAfter } = plan;
    const options = {
      ...{ mode, reentrant, waitTime, leaseTime, holdAtLeast },
      signal: call.cancel.signal,
      fencing: plan.fencing && RULES[mode].sole,
      permits: mode === 'semaphore' ? PERMITS : undefined,
    };
    const locks = this.world.services[service]!;
    const work = (lock) => this.work(call, lock, scope);
    this.calls.push(call);
    const timer = cancelAfter === undefined ? undefined : setTimeout(() => call.cancel.abort(), cancelAfter);
    try {
      if (plan.manual) {
        const lock = await locks.acquire(keys, options);
        await lock.run(work).finally(() => lock.release());
      } else {
        await locks.withLock(keys, work, options);
      }
    } catch (error) {
      call.error = error;
    }
    clearTimeout(timer);
    call.settled = true;
  }

  private async work(call: Call, lock: HeldLock, scope?: ScopeRun) {
    Object.assign(call, { lock, openAtGrant: call.ancestors.filter(({ lock }) => lock!.open) });
    for (const key of lock.keys) {
      call.owners.set(key, lock.entryOf(key)!.hold.claim.owner);
      const others = this.grants.filter(
        (other) => other.working && other.owners.has(key) && other.lock!.held,
      );
      const kept = this.keepers(key).filter((other) => other.lock!.entryOf(key)!.hold.alive);
      this.meetings.push({ key, newcomer: call, others, kept });
      call.keptAtGrant.set(key, call.unit?.keepers(key) ?? []);
    }
    call.unit?.admit(call);
    this.grants.push(call);
    this.setWorking(call, true);
    for (const step of call.plan.steps) await this.step(step, call.service, call, scope);
    this.setWorking(call, false);
    call.robbed = lock.keys.some((key) => this.wasRemoved(call, key));
    if (call.plan.throws) throw new WorkError();
  }

  private async step(step: Step, service: number, call?: Call, scope?: ScopeRun) {
    const nest = (plan: Plan) => this.call(plan, service, call, scope);
    if ('pause' in step) await pause(step.pause);
    else if ('nest' in step) await Promise.all(step.nest.map(nest));
    else if ('detach' in step) this.detach(step.after, () => nest(step.detach));
    else
      for (const owner of await this.world.remove(step.remove)) this.removed.add(`${step.remove} ${owner}`);
  }

  private setWorking(call: Call, working: boolean) {
    call.working = working;
    this.progress();
  }

  private progress() {
    this.longestLull = Math.max(this.longestLull, performance.now() - this.lastProgress);
    this.lastProgress = performance.now();
  }
}

/** On the global timer, which a test can replace. */
export function pause(time: number) {
  return new Promise((resolve) => setTimeout(resolve, time));
}
