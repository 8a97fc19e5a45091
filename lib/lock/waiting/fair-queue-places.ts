import { type Scheduler, type Timed, Timer } from '../../common/timer.js';
import type { LockStore } from '../../store/lock-store.js';
import type { WaitQueue } from './wait-queue.js';

const SIGN_OF_LIFE = 1000;
// Bounds how long one script keeps Redis from its other clients.
const OWNERS_AT_ONCE = 1000;

/** This process's places in one key's fair queue. The oldest waiter polls, and one script keeps the others' places alive. */
export class FairQueuePlaces implements Timed {
  private readonly queues = new Map<string, WaitQueue>();
  private readonly timer: Timer = new Timer(this);
  private state: 'idle' | 'sleeping' | 'keeping' = 'idle';

  constructor(
    private readonly key: string,
    private readonly store: LockStore,
    private readonly wheel: Scheduler,
  ) {}

  get empty(): boolean {
    return this.queues.size === 0;
  }

  add(owner: string, queue: WaitQueue): void {
    queue.polls = this.empty;
    this.queues.set(owner, queue);
    if (this.state === 'idle') this.sleep();
  }

  remove(owner: string): void {
    const { polls } = this.queues.get(owner)!;
    this.queues.delete(owner);
    const [oldest] = polls ? this.queues.values() : [];
    oldest?.startPolling();
    if (this.state === 'sleeping' && this.queues.size < 2) this.sleep();
  }

  onTimer(): void {
    this.state = 'keeping';
    // Only a queue that polls finds out that subscribing works again.
    const [oldest] = this.queues.values();
    if (oldest?.listening) for (const queue of this.queues.values()) queue.listenAgain();
    this.keep([...this.queues.keys()]);
  }

  private keep(owners: string[]): void {
    const some = owners.splice(0, OWNERS_AT_ONCE).filter((owner) => this.queues.get(owner)?.asleep);
    if (some.length === 0) return owners.length > 0 ? this.keep(owners) : this.sleep();
    this.store.keepPlaces(this.key, some, (answer) => {
      if (answer.type === 'failed') return this.sleep();
      for (const owner of answer.due) this.queues.get(owner)?.onMaybeFree();
      this.keep(owners);
    });
  }

  private sleep(): void {
    this.state = this.queues.size > 1 ? 'sleeping' : 'idle';
    if (this.state === 'idle') this.wheel.cancel(this.timer);
    else this.wheel.schedule(this.timer, this.wheel.now() + SIGN_OF_LIFE);
  }
}
