import type { Redis } from 'ioredis';
import type { Connection } from './connection.js';

export interface Replicas {
  readonly count: number;
  readonly timeout: number;
}

export interface Command {
  readonly slot: number;
  readonly settled: boolean;
  /** The command's name and arguments. */
  toCall(): [name: string, args: string[]];
  onReply(reply: unknown, acknowledged: boolean): void;
  /** `ran`: the command itself went through, and the error is that of the `WAIT`. */
  onError(error: unknown, ran?: boolean): void;
}

/**
 * Sends commands with a `WAIT` behind them. `WAIT` covers only its own connection and blocks it, so each node has
 * one round under way, and all that comes up meanwhile shares the next.
 */
export class Replication {
  private readonly nextRounds = new Map<Redis, Command[]>();

  constructor(
    private readonly connection: Connection,
    readonly replicas: Replicas,
  ) {}

  send(command: Command): void {
    // Straight to the node: a Cluster client would send `WAIT` to any.
    const node = this.connection.nodeAt(this.connection.addressOf(command.slot));
    if (!node) return command.onError(new Error('no connection to the master of this slot'));
    const nextRound = this.nextRounds.get(node);
    if (nextRound) nextRound.push(command);
    else void this.runRounds(node, [command]);
  }

  private async runRounds(node: Redis, first: Command[]): Promise<void> {
    for (let round = first; round.length > 0;) {
      const nextRound: Command[] = [];
      this.nextRounds.set(node, nextRound);
      await this.runRound(node, round);
      round = nextRound.filter((command) => !command.settled);
    }
    this.nextRounds.delete(node);
  }

  private async runRound(node: Redis, round: Command[]): Promise<void> {
    const { count, timeout } = this.replicas;
    const sent = round.map((command) => node.call(...command.toCall()));
    const [wait, ...outcomes] = await Promise.allSettled([node.wait(count, timeout), ...sent]);
    outcomes.forEach((outcome, index) => {
      const command = round[index]!;
      if (outcome.status === 'rejected') command.onError(outcome.reason);
      else if (wait.status === 'rejected') command.onError(wait.reason, true);
      else command.onReply(outcome.value, wait.value >= count);
    });
  }
}
