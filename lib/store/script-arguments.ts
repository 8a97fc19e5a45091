import type { Operation } from './modes.js';

/**
 * Lays out operations of one kind as `lua/includes/batch.lua` reads them, after the script itself.
 * Both ioredis and Redis pay by the argument, so those that all operations share are sent once.
 */
export function scriptArguments(script: string, given: readonly Operation[], sharded: boolean): string[] {
  const { list, witness } = given[0]!;
  const operations = list ?? given;
  const first = operations[0]!;
  const all = [script, String(operations.length * first.keys.length + (witness ? 1 : 0))];
  for (const { keys } of operations) for (const key of keys) all.push(key);
  if (witness) all.push(witness);
  all.push(sharded ? 'SPUBLISH' : 'PUBLISH', String(list ? -list.length : operations.length));

  let differing = 0;
  if (list || operations.length > 1) {
    differing = 1 + first.args.findLastIndex((arg, at) => operations.some(({ args }) => args[at] !== arg));
    all.push(String(differing));
    for (const { args } of operations) for (let at = 0; at < differing; at++) all.push(args[at]!);
  }
  for (let at = differing; at < first.args.length; at++) all.push(first.args[at]!);
  return all;
}
