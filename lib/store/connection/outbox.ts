import type { Redis } from 'ioredis';
import { messageOf } from '../../common/errors.js';
import type { Connection } from './connection.js';
import { type RawCommand, writeRaw } from './ioredis-internals.js';

/** Who waits for the reply to a script call. */
export interface Sender {
  readonly slot: number;
  /** It needs no reply any more. */
  readonly settled: boolean;
  /** The connection for which it was made is still the one in use, and ready. */
  readonly sendable: boolean;
  onReply(reply: unknown): void;
  onError(error: unknown): void;
}

// A full write goes at once, so that Redis works on it while the next one fills.
const MOST_PER_WRITE = 128;
const FOR_CLUSTER_CLIENT = /^(MOVED|ASK|TRYAGAIN) /;

/**
 * Writes script calls straight to the socket of their slot's master. The client's work for each command would cost
 * more than all else in a lock, so it gets only those that are redirected or find no open socket.
 */
export class Outbox {
  private gathered: Map<Redis, ScriptCall[]> | undefined = undefined;

  constructor(private readonly connection: Connection) {}

  send(name: string, args: string[], sender: Sender): void {
    const { connection, gathered } = this;
    const call = new ScriptCall(name, args, sender, connection);
    const node = connection.nodeAt(connection.addressOf(sender.slot));
    if (!node) return call.sendThroughClient();
    if (!gathered) return write(node, [call]);
    const calls = gathered.get(node);
    if (!calls) gathered.set(node, [call]);
    else if (calls.push(call) === MOST_PER_WRITE) write(node, calls.splice(0));
  }

  /** What `send` sends to one master shares a write. */
  gather(send: () => void): void {
    if (this.gathered) return send();
    const gathered = (this.gathered = new Map<Redis, ScriptCall[]>());
    try {
      send();
    } finally {
      this.gathered = undefined;
      for (const [node, calls] of gathered) if (calls.length > 0) write(node, calls);
    }
  }
}

function write(node: Redis, calls: ScriptCall[]): void {
  if (!writeRaw(node, calls)) for (const call of calls) call.sendThroughClient();
}

class ScriptCall implements RawCommand {
  constructor(
    readonly name: string,
    readonly args: string[],
    private readonly sender: Sender,
    private readonly connection: Connection,
  ) {}

  resolve(reply: unknown): void {
    this.sender.onReply(decoded(reply));
  }

  reject(error: unknown): void {
    const { connection, sender } = this;
    // Not at once, as ioredis may be in the midst of closing the connection.
    void Promise.resolve().then(() => {
      const redirected = connection.clustered && FOR_CLUSTER_CLIENT.test(messageOf(error));
      // A client that is not ready would queue the call, and might send it after its callers have given up.
      if (redirected && sender.sendable) this.sendThroughClient();
      else sender.onError(error);
    });
  }

  sendThroughClient(): void {
    const { name, args, sender } = this;
    if (sender.settled) return;
    this.connection.send(name, args, sender.slot).then(
      (reply) => sender.onReply(reply),
      (error) => sender.onError(error),
    );
  }
}

function decoded(reply: unknown): unknown {
  if (typeof reply === 'number') return reply;
  return Array.isArray(reply) ? reply.map(decoded) : Buffer.isBuffer(reply) ? reply.toString() : reply;
}
