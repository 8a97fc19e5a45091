import { quote } from '../../common/errors.js';
import { outsideCalls } from '../../common/user-callbacks.js';
import type { Engine } from '../../engine.js';
import { Candidate } from './candidate.js';
import { Leader } from './leader.js';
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
