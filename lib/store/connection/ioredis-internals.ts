// All that relies on private members of ioredis. They are the same in versions 5 and 6.
import { type Cluster, type ClusterNode, type Command, Redis } from 'ioredis';
import { LockUsageError } from '../../common/errors.js';
import type { Client } from './source.js';

type ClientMaker = (...args: unknown[]) => Redis;

interface PrivateRedis {
  duplicate: ClientMaker;
  connector: {
    connecting: boolean;
    connect(...args: unknown[]): Promise<unknown>;
    connectToSentinel?: ClientMaker;
  };
  /** Set anew by each connect. */
  condition: { auth: unknown };
}

const privateOf = (client: Redis): PrivateRedis => client as unknown as PrivateRedis;

/** Throws at boot if this ioredis lacks a private member, so that no safeguard goes missing in silence. */
export function checkInternals(client: Client): void {
  need(Redis, 'defaultOptions');
  need(commandMaker(client).call('ping'), 'args', 'toWritable');
  if (client.isCluster) return need(client, 'startupNodes', 'slots');
  need(client, 'connector');
  const { options } = client as Redis;
  // A connector that the user supplies need not have the other members.
  const builtIn = options.Connector
    ? []
    : options.sentinels
      ? ['connecting', 'connectToSentinel']
      : ['connecting'];
  need(privateOf(client as Redis).connector, 'connect', ...builtIn);
}

function need(owner: object, ...members: string[]): void {
  const missing = members.find((member) => !(member in owner));
  if (missing) throw new LockUsageError(`this version of ioredis has no "${missing}"; use ioredis 5 or 6`);
}

/** The nodes that a Cluster was made with. */
export function seedsOf(cluster: Cluster): ClusterNode[] {
  need(cluster, 'startupNodes');
  return (cluster as unknown as { startupNodes: ClusterNode[] }).startupNodes;
}

/** Whether the installed ioredis has a default for this option. */
export function hasDefault(option: string): boolean {
  return option in (Redis as unknown as { defaultOptions: object }).defaultOptions;
}

/** Has each connect wait for `fetchLogin`, and log in with what that gives. ioredis has no hook before a connect. */
export function loginOnConnect(
  client: Redis,
  fetchLogin: () => Promise<{ username?: string; password?: string }>,
): void {
  const internals = privateOf(client);
  const { connector } = internals;
  const connect = connector.connect.bind(connector);
  connector.connect = async (...args) => {
    // A disconnect clears this.
    connector.connecting = true;
    const { username, password } = await fetchLogin();
    if (!connector.connecting) throw new Error('Connection is closed.');
    need(internals.condition ?? {}, 'auth');
    internals.condition.auth = username ? [username, password] : password;
    return connect(...args);
  };
}

/** ioredis asks for slots and for a master over clients of its own, and reports their errors only as a closed connection. */
export function onHiddenError(node: Redis, listener: (error: unknown) => void): void {
  const internals = privateOf(node);
  const { connector } = internals;
  const listening =
    (make: ClientMaker): ClientMaker =>
    (...args) =>
      make(...args).on('error', listener);
  internals.duplicate = listening(internals.duplicate.bind(node));
  connector.connectToSentinel &&= listening(connector.connectToSentinel.bind(connector));
}

/** ioredis sends ASKING before a redirected command, and would leave its failure unhandled. */
export function ignoreFailedAsking(node: Redis): void {
  const asking = node.asking.bind(node);
  Object.assign(node, { asking: () => asking().catch(() => {}) });
}

/** A client whose commands are returned instead of sent. A passed client may come from another copy of ioredis than ours. */
function commandMaker(client: Client): Client {
  return Object.create(client, { sendCommand: { value: (command: Command) => command } }) as Client;
}

export type ScriptSender = (name: string, args: string[], slot: number) => Promise<unknown>;

/**
 * Sends commands that are encoded in one pass, which ioredis would do argument by argument.
 * They name their own slot, as ioredis gets that wrong for some keys.
 */
export function scriptSender(client: Client): ScriptSender {
  const maker = commandMaker(client);
  return (name, args, slot) => {
    const command = maker.call(name) as unknown as Command;
    return client.sendCommand(Object.assign(command, { args, slot, toWritable })) as Promise<unknown>;
  };
}

function toWritable(this: Command): string {
  const args = this.args as string[];
  const ascii = encode(this.name, args, (arg) => arg.length);
  return Buffer.byteLength(ascii) === ascii.length ? ascii : encode(this.name, args, Buffer.byteLength);
}

const HEADERS = Array.from({ length: 256 }, (_, length) => `\r\n$${length}\r\n`);

function encode(name: string, args: string[], lengthOf: (arg: string) => number): string {
  let text = `*${args.length + 1}${HEADERS[name.length]}${name}`;
  for (const arg of args) {
    const length = lengthOf(arg);
    text += (HEADERS[length] ?? `\r\n$${length}\r\n`) + arg;
  }
  return `${text}\r\n`;
}
