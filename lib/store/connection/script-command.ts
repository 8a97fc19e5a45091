import type { Command } from 'ioredis';
import type { Client } from './source.js';

export type ScriptSender = (name: string, args: string[], slot: number) => Promise<unknown>;

/**
 * Sends commands that are encoded in one pass, which ioredis would do argument by argument.
 * They name their own slot, as ioredis gets that wrong for some keys.
 */
export function scriptSender(client: Client): ScriptSender {
  // The client makes them, as a passed one may come from another copy of ioredis than ours.
  const maker = Object.create(client, { sendCommand: { value: (command: Command) => command } }) as Client;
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
