import { quote } from '../../common/errors.js';
import { timerFor } from '../../common/timer.js';
import { outsideCalls } from '../../common/user-callbacks.js';
import type { Engine } from '../../engine.js';
import type { HeldLock } from '../../lock/held-lock.js';
import type { Renewal } from '../../watchdog/thread-lease.js';
import { Leader, SHORTEST_PAUSE, Term } from './term.js';
import type { LeaderSpec } from './while-leader.decorator.js';

/** All `@WhileLeader` methods of one application. Those of a lazy module join after the start. */
export class Elections {
  private readonly candidates: Candidate[] = [];
  private state: 'booting' | 'running' | 'stopped' = 'booting';

  join(engine: Engine, spec: LeaderSpec, instance: object): void {
    const leader = new Leader(engine, spec, instance);
    const [key] = spec.keys;
    const onKey = this.candidates.filter((each) => each.engine === engine && each.first.spec.keys[0] === key);
    const sharing = spec.shared ? onKey.find(({ first }) => first.spec.shared) : undefined;
    if (sharing) return sharing.add(leader);

    const rival = onKey[0]?.first.spec;
    if (rival) engine.callbacks.once.warn('competing leaders', key, () => competition(rival, spec));
    const candidate = new Candidate(engine, leader);
    this.candidates.push(candidate);
    if (this.state === 'running') campaign(candidate);
  }

  start(): void {
    if (this.state !== 'booting') return;
    this.state = 'running';
    this.candidates.forEach(campaign);
  }

  stop(): void {
    this.state = 'stopped';
    for (const candidate of this.candidates) candidate.stop();
  }
}

function campaign(candidate: Candidate): void {
  void outsideCalls(() => candidate.campaign());
}

function competition(one: LeaderSpec, other: LeaderSpec): string {
  return (
    `${one.method} and ${other.method} compete for the leader key ${quote(one.keys[0])}, so only one runs at a time. ` +
    'To run both on the leader, give each @WhileLeader { shared: true }.'
  );
}

/** Acquires one leader key, runs its methods, and tries again when they end, until it is stopped. */
export class Candidate {
  private readonly leaders: Leader[];
  private readonly stopped = new AbortController();
  private term: Term | undefined;
  private endPause: (() => void) | undefined;

  constructor(
    readonly engine: Engine,
    readonly first: Leader,
  ) {
    this.leaders = [first];
  }

  add(leader: Leader): void {
    this.leaders.push(leader);
    this.term?.start(leader);
  }

  async campaign(): Promise<void> {
    const { signal } = this.stopped;
    while (!signal.aborted) {
      try {
        await this.lead(await this.win());
      } catch (error) {
        if (!signal.aborted) for (const leader of this.leaders) leader.fail(error);
      }
      if (!signal.aborted) await this.pause();
    }
  }

  /** The lock is released once the methods have ended, and not before. */
  stop(): void {
    this.stopped.abort();
    this.term?.abort('shutdown');
    this.endPause?.();
  }

  private win(): Promise<HeldLock> {
    const { keys, options } = this.first.spec;
    const values = this.leaders.map(({ spec }) => spec.options.fencing);
    // A token if any method asks for one. Else the module's default, unless all refuse.
    const fencing = values.includes(true) || (values.includes(undefined) ? undefined : false);
    const renewal = {
      watchdogTimeout: this.longest('watchdogTimeout'),
      maxBlockTime: this.longest('maxBlockTime'),
    };
    return this.engine.acquire(
      keys,
      { ...options, ...renewal, fencing, signal: this.stopped.signal },
      'throw',
    );
  }

  /** The largest value among the methods that set the option. */
  private longest(name: keyof Renewal): number | undefined {
    const values = this.leaders.flatMap(({ spec }) => spec.options[name] ?? []);
    return values.length > 0 ? Math.max(...values) : undefined;
  }

  private async lead(lock: HeldLock): Promise<void> {
    try {
      if (!this.stopped.signal.aborted)
        await (this.term = new Term(lock, this.engine.wheel)).serve(this.leaders);
    } finally {
      this.term = undefined;
      await lock.close();
    }
  }

  private pause(): Promise<void> {
    const { wheel } = this.engine;
    const firstDue = Math.min(...this.leaders.map(({ dueAt }) => dueAt));
    return new Promise((resolve) => {
      this.endPause = resolve;
      wheel.schedule(timerFor(resolve), Math.max(firstDue, wheel.now() + SHORTEST_PAUSE));
    });
  }
}
