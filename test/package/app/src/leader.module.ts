import { Injectable, Module } from '@nestjs/common';
import { type Lock, WhileLeader } from 'nestjs-distributed-lock';

/** Records its leadership among its own hooks, because each Nest version orders modules in its own way. */
@Injectable()
export class Leader {
  readonly steps: string[] = [];
  private signal?: AbortSignal;
  private onLead!: () => void;
  readonly leads = new Promise<void>((resolve) => (this.onLead = resolve));

  async onApplicationBootstrap() {
    await new Promise((resolve) => setTimeout(resolve, 200));
    this.steps.push('bootstrapped');
  }

  @WhileLeader('leader')
  async lead({ signal }: Lock) {
    this.signal = signal;
    this.steps.push('leads');
    this.onLead();
    await new Promise((resolve) => signal.addEventListener('abort', resolve));
  }

  onModuleDestroy() {
    this.steps.push(this.signal?.aborted ? 'destroyed after the abort' : 'destroyed while leading');
  }
}

@Module({ providers: [Leader] })
export class LeaderModule {}
