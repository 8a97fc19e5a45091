import type { Redis } from 'ioredis';
import { messageOf } from '../common/errors.js';
import { StoreError } from './store-error.js';
import type { Batch } from './batch.js';
import type { Connection } from './connection/connection.js';
import type { Endpoint } from './connection/endpoint.js';
import { isPassing, isReply } from './faults.js';

export interface Replicas {
  readonly count: number;
  readonly timeout: number;
}

/**
 * Sends batches with a `WAIT` behind them. `WAIT` covers only its own connection and blocks it, so each node has
 * one round under way, and all that comes up meanwhile shares the next.
 */
export class Replication {
  private readonly nextRounds = new Map<Redis, Batch[]>();

  constructor(
    private readonly connection: Connection,
    readonly replicas: Replicas,
  ) {}

  send(batch: Batch): void {
    // Straight to the node: a Cluster client would send `WAIT` to any.
    const node = this.connection.nodeAt(this.connection.addressOf(batch.slot));
    if (!node) return batch.onError(new Error('no connection to the master of this slot'));
    const nextRound = this.nextRounds.get(node);
    if (nextRound) nextRound.push(batch);
    else void this.runRounds(node, [batch]);
  }

  private async runRounds(node: Redis, first: Batch[]): Promise<void> {
    for (let round = first; round.length > 0;) {
      const nextRound: Batch[] = [];
      this.nextRounds.set(node, nextRound);
      await this.runRound(node, round);
      const open = nextRound.splice(0).filter((batch) => !batch.settled);
      // ioredis would keep these for its next connection, whatever that leads to.
      for (const batch of open)
        if (batch.sendable) nextRound.push(batch);
        else batch.send();
      round = nextRound;
    }
    this.nextRounds.delete(node);
  }

  private async runRound(node: Redis, round: Batch[]): Promise<void> {
    const { count, timeout } = this.replicas;
    const sent = round.map((batch) => node.call(...batch.toCall()));
    const [wait, ...outcomes] = await Promise.allSettled([node.wait(count, timeout), ...sent]);
    outcomes.forEach((outcome, index) => {
      const batch = round[index]!;
      if (outcome.status === 'rejected') batch.onError(outcome.reason);
      else if (wait.status === 'rejected') batch.onError(wait.reason, true);
      else batch.onReply(outcome.value, wait.value >= count);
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
