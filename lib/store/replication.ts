import type { Redis } from 'ioredis';
import { messageOf } from '../common/errors.js';
import { StoreError } from './store-error.js';
import type { Connection } from './connection/connection.js';
import type { Endpoint } from './connection/endpoint.js';
import { isPassing, isReply } from './faults.js';

export interface Replicas {
  readonly count: number;
  readonly timeout: number;
}

export interface Command {
  readonly slot: number;
  readonly settled: boolean;
  /** False once the connection for which it was made has ended. */
  readonly sendable: boolean;
  send(): void;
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
      const open = nextRound.splice(0).filter((command) => !command.settled);
      // ioredis would keep these for its next connection, whatever that leads to.
      for (const command of open)
        if (command.sendable) nextRound.push(command);
        else command.send();
      round = nextRound;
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

/** Makes the test that a connection can carry `WAIT`, so that the first call says so if it cannot. */
export function waitCheck(): (client: Redis, endpoint: Endpoint) => Promise<void> {
  let closings = 0;
  return async (client, { servers }) => {
    const lack = (problem: string, fault: StoreError['fault']): StoreError =>
      new StoreError(`the replicas option needs WAIT, but ${problem}`, fault, false);
    if (servers.size > 1) throw lack('this proxy has several shards, and WAIT names no key', 'refused');
    try {
      await client.wait(0, 1);
    } catch (error) {
      // Once may be the network.
      if (!isReply(error))
        throw lack('the connection closed on it', ++closings > 1 ? 'refused' : 'transient');
      if (!isPassing(messageOf(error))) throw lack(`Redis refused: ${messageOf(error)}`, 'refused');
    }
    closings = 0;
  };
}
