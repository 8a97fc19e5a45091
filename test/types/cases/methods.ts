import { DistributedLock, type Lock, WhileLeader } from 'nestjs-distributed-lock';
import { type Observable, of } from 'rxjs';

export class Methods {
  @DistributedLock('a')
  promised(): Promise<number> {
    return Promise.resolve(1);
  }

  @DistributedLock('a')
  observed(): Observable<number> {
    return of(1);
  }

  @DistributedLock('a')
  async generic<T>(value: T): Promise<T> {
    return value;
  }

  overloaded(id: string): Promise<string>;
  overloaded(id: number): Promise<number>;
  @DistributedLock('a:#{0}')
  async overloaded(id: string | number) {
    return id;
  }

  @DistributedLock('a', { onBusy: 'skip', holdAtLeast: '1m', mode: 'semaphore', permits: 3 })
  protected static async withOptions() {}

  // @ts-expect-error Synchronous.
  @DistributedLock('a')
  value() {
    return 1;
  }

  // @ts-expect-error Synchronous.
  @DistributedLock('a')
  nothing(): void {}

  // @ts-expect-error Synchronous at times.
  @DistributedLock('a')
  sometimes(): number | Promise<number> {
    return 1;
  }

  @DistributedLock('a')
  async *streamed() {}

  // @ts-expect-error A synchronous generator.
  @DistributedLock('a')
  *rows() {}

  // @ts-expect-error Not a method.
  @DistributedLock('a')
  property = async () => {};

  // @ts-expect-error No such option.
  @DistributedLock('a', { ttl: 5 })
  async unknownOption() {}

  // @ts-expect-error No such mode.
  @DistributedLock('a', { mode: 'shared' })
  async unknownMode() {}

  @WhileLeader('a')
  async lead(_lock: Lock) {}

  @WhileLeader('a', { fencing: true })
  async leadWithoutLock() {}

  // @ts-expect-error Synchronous.
  @WhileLeader('a')
  leadBriefly(_lock: Lock) {}

  // @ts-expect-error It is passed a lock.
  @WhileLeader('a')
  async leadWithSignal(_signal: AbortSignal) {}
}
