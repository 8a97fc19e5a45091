import { RULES, type LockMode } from '../../common/mode.js';
import type { Scheduler } from '../../common/timer.js';

// The time that a process asks the others to wait for it, beyond its own round trips.
const SLACK = 50;
const MOST_PATIENCE = 2000;
const ROUND_TRIPS_KEPT = 4;
const PEER_MEMORY = 1000;
// Listeners that did not take the lock get another chance after this long, which doubles each time.
const FIRST_DOUBT = 500;
const LONGEST_DOUBT = 4000;

/**
 * What a queue knows of the other processes that want its key. Peers are in the Redis queue of processes, which gives
 * each its turn. Any other subscriber is Redisson, or an onlooker such as `PSUBSCRIBE *`. Leaving the lock free for a
 * moment (standing aside) shows which, as only Redisson takes it.
 */
export class Contention {
  /** `aside`: it sits out the others' releases. `checking`: none came, so it asks whether anybody took the lock. */
  private state: 'open' | 'releasing' | 'aside' | 'checking' = 'open';
  private releasesToSitOut = 0;
  private readonly roundTrips: number[] = [];
  private peers = 0;
  private peersSeenAt = 0;
  /** The listeners of the last release that were neither peers nor this process. */
  private strangers = 0;
  private onlookers = 0;
  private onlookersUntil = 0;
  private doubt = FIRST_DOUBT;

  constructor(
    private readonly mode: LockMode,
    private readonly clock: Scheduler,
  ) {}

  get standsAside(): boolean {
    return this.state !== 'open';
  }

  /** Standing aside would leave the other permits idle, so Redisson gets its chance at every release instead. */
  get allowsHandOver(): boolean {
    return RULES[this.mode].sole || this.strangers === 0;
  }

  /** How long after a release this process can be expected. `lag`: how long it may take to learn of one. */
  patience(lag: number): number {
    const roundTrips = this.roundTrips.length === 0 ? 0 : 2 * Math.min(...this.roundTrips);
    return Math.min(Math.ceil(SLACK + lag + roundTrips), MOST_PATIENCE);
  }

  /** The quickest recent answer counts: a process that stood still is not distant, but a failover can make it so. */
  onAnswer(granted: boolean, roundTrip: number, peers: number): void {
    const time = this.clock.now();
    if (this.roundTrips.push(roundTrip) > ROUND_TRIPS_KEPT) this.roundTrips.shift();
    // A peer is not in the Redis queue while it holds the lock.
    if (peers >= this.peers || time - this.peersSeenAt > PEER_MEMORY)
      [this.peers, this.peersSeenAt] = [peers, time];
    if (granted && this.state === 'checking') {
      [this.onlookers, this.onlookersUntil] = [this.strangers, time + this.doubt];
      this.doubt = Math.min(this.doubt * 2, LONGEST_DOUBT);
    }
    if (granted) this.state = 'open';
    else if (this.state === 'checking') this.state = 'aside';
  }

  onReleasing(): void {
    if (RULES[this.mode].sole) [this.state, this.releasesToSitOut] = ['releasing', 0];
  }

  onReleased(listeners: number, ownListeners: number): void {
    this.strangers = Math.max(listeners - ownListeners - this.peers, 0);
    if (this.state !== 'releasing') return;
    this.onlookers = this.clock.now() < this.onlookersUntil ? Math.min(this.onlookers, this.strangers) : 0;
    // Sitting out one release per listening process makes the processes take turns.
    this.releasesToSitOut += listeners - this.onlookers;
    this.state = this.strangers > this.onlookers && this.releasesToSitOut > 0 ? 'aside' : 'open';
  }

  onReleaseHeard(): void {
    this.releasesToSitOut--;
    if (this.state === 'aside' || this.state === 'checking')
      this.state = this.releasesToSitOut > 0 ? 'aside' : 'open';
  }

  onSilence(): void {
    if (this.state === 'aside') this.state = 'checking';
  }
}
