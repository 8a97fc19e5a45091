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
  condition: { auth: unknown; select: number };
  /** The commands that were written and have no reply yet. */
  commandQueue: { push(item: Written): void };
}

interface PrivateCluster {
  startupNodes: ClusterNode[];
  connectionPool: { getInstanceByKey(address: string): Redis | undefined };
}

const privateOf = (client: Redis): PrivateRedis => client as unknown as PrivateRedis;
const privateOfCluster = (cluster: Cluster): PrivateCluster => cluster as unknown as PrivateCluster;

/** Throws at boot if this ioredis lacks a private member, so that no safeguard goes missing in silence. */
export function checkInternals(client: Client): void {
  need(Redis, 'defaultOptions');
  need(commandMaker(client).call('ping'), 'args');
  if (client.isCluster) {
    need(client, 'startupNodes', 'slots', 'connectionPool');
    return need(privateOfCluster(client as Cluster).connectionPool, 'getInstanceByKey');
  }
  need(client, 'connector', 'commandQueue');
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
  return privateOfCluster(cluster).startupNodes;
}

/** A Cluster's connection to `host:port`. The public way to it goes through a list of all nodes. */
export function pooledNode(cluster: Cluster, address: string): Redis | undefined {
  return privateOfCluster(cluster).connectionPool.getInstanceByKey(address);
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

/** All that ioredis uses of a command once it has been written. */
export interface RawCommand {
  readonly name: string;
  readonly args: string[];
  /** The texts in the reply are Buffers. */
  resolve(reply: unknown): void;
  reject(error: unknown): void;
}

// Not a literal, for the same reason as a batch's `Entry`.
class Written {
  constructor(
    readonly command: RawCommand,
    readonly select: number,
  ) {}
}

/** Writes the commands at once, past all that ioredis does for each. Says false if the connection cannot take them now. */
export function writeRaw(node: Redis, commands: readonly RawCommand[]): boolean {
  if (node.status !== 'ready' || !node.stream.writable) return false;
  const { commandQueue, condition } = privateOf(node);
  for (const command of commands) commandQueue.push(new Written(command, condition.select));
  node.stream.write(encode(commands));
  return true;
}

export type ScriptSender = (name: string, args: string[], slot: number) => Promise<unknown>;

/** Sends commands through the client. They name their own slot, as ioredis gets that wrong for some keys. */
export function scriptSender(client: Client): ScriptSender {
  const maker = commandMaker(client);
  return (name, args, slot) => {
    const command = maker.call(name) as unknown as Command;
    return client.sendCommand(Object.assign(command, { args, slot })) as Promise<unknown>;
  };
}

function encode(commands: readonly RawCommand[]): string {
  const ascii = encodeWith(commands, (arg) => arg.length);
  return Buffer.byteLength(ascii) === ascii.length ? ascii : encodeWith(commands, Buffer.byteLength);
}

const HEADERS = Array.from({ length: 256 }, (_, length) => `\r\n$${length}\r\n`);

function encodeWith(commands: readonly RawCommand[], lengthOf: (arg: string) => number): string {
  let text = '';
  for (const { name, args } of commands) {
    text += `*${args.length + 1}${HEADERS[name.length]}${name}`;
    for (const arg of args) {
      const length = lengthOf(arg);
      text += (HEADERS[length] ?? `\r\n$${length}\r\n`) + arg;
    }
    text += '\r\n';
  }
  return text;
}
