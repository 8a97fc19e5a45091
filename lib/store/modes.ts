import { type LockMode, weightOf } from '../common/mode.js';
import type { Attempt, Claim, Depth, Turn } from './lock-store.js';
import { KeyNames, type Placement } from './key-names.js';
import { type Script, SCRIPTS } from './scripts.js';

export interface Operation {
  readonly script: Script;
  /** The lock comes first. */
  readonly keys: string[];
  readonly args: string[];
  /** A list of acquires, which has a script call to itself. The other members are those of the first. */
  readonly list?: Operation[];
}

/** All that is particular to a mode: its scripts, and their keys and arguments. Each script's header has the list. */
interface ModeLayout {
  /** `turn` is the attempt's, or undefined while the lock's slot migrates. */
  acquire(lock: string, attempt: Attempt, turn: Turn | undefined): Operation;
  handOver?(lock: string, from: string, to: Attempt): Operation;
  update(lock: string, claim: Claim, lease: string, depth: Depth | undefined): Operation;
  release(lock: string, owner: string, keep: string): Operation;
  /** The owner's field in the lock's hash. */
  field(owner: string): string;
  /** Where a waiter hears of releases. */
  channel(lock: string, claim: Claim): string;
}

const flag = (value: boolean | undefined): string => (value ? '1' : '0');
const textOf = (turn: Turn | undefined): string => (turn ? `${turn.process}:${turn.patience}` : '');
export const shareOf = ({ share, permits }: Claim): string =>
  share ? `${share.weight}:${share.strict ? 0 : permits}` : '';

/** Each permit is a field to write, so fewer heavy operations go into one script call. */
export const sizeOf = (claim: Claim): number => Math.ceil(weightOf(claim) / 32);

/** How locks are stored on one kind of endpoint. */
export interface Layout {
  readonly names: KeyNames;
  readonly modes: Record<LockMode, ModeLayout>;
}

export type Layouts = Record<Placement, Layout>;

/** `retention` is the TTL of token counters, or `'0'` for none. */
export function layoutsFor(prefix: string, retention: string): Layouts {
  const layoutFor = (placement: Placement): Layout => {
    const names = new KeyNames(prefix, placement);
    return { names, modes: modeLayouts(names, retention) };
  };
  return { anywhere: layoutFor('anywhere'), slots: layoutFor('slots'), cluster: layoutFor('cluster') };
}

function updateBy(plain: Script, passOn: Script): ModeLayout['update'] {
  return (lock, { owner, passedFrom }, lease, depth) => {
    const args = [owner, lease, depth ? String(depth.writes + depth.reads) : ''];
    if (passedFrom) args.push(passedFrom);
    return { script: passedFrom ? passOn : plain, keys: [lock], args };
  };
}

function modeLayouts(names: KeyNames, retention: string): Record<LockMode, ModeLayout> {
  const fenced = (keys: string[], { fencing }: Attempt): string[] =>
    fencing ? [...keys, names.tokenCounter(keys[0]!)] : keys;
  const inTurn = (keys: string[], { claim }: Attempt, turn: Turn | undefined): string[] =>
    turn ? [...keys, names.processQueue(keys[0]!, claim.mode)] : keys;

  const exclusive: ModeLayout = {
    acquire: (lock, attempt, turn) => {
      const args = [attempt.claim.owner, String(attempt.lease)];
      if (turn) args.push(textOf(turn));
      if (attempt.fencing) args.push(retention);
      const script = turn ? SCRIPTS['acquire-in-turn'] : SCRIPTS.acquire;
      return { script, keys: fenced(inTurn([lock], attempt, turn), attempt), args };
    },
    handOver: (lock, from, to) => {
      const { keys, args } = exclusive.acquire(lock, to, undefined);
      return { script: SCRIPTS['hand-over'], keys, args: [from, ...args] };
    },
    update: updateBy(SCRIPTS.update, SCRIPTS['pass-on']),
    release: (lock, owner, keep) => ({
      script: SCRIPTS.release,
      keys: [lock],
      // Left to the script where it can tell, which saves each release of a batch an argument.
      args: [owner, lock.includes('{') || lock.includes('}') ? names.channel(lock) : '', keep],
    }),
    field: (owner) => owner,
    channel: (lock) => names.channel(lock),
  };

  const fair: ModeLayout = {
    ...exclusive,
    acquire: (lock, attempt) => ({
      script: SCRIPTS['fair-acquire'],
      keys: fenced(names.fairKeys(lock), attempt),
      args: [attempt.claim.owner, String(attempt.lease), retention, flag(attempt.waits)],
    }),
    release: (lock, owner, keep) => ({
      script: SCRIPTS['fair-release'],
      keys: names.fairKeys(lock),
      args: [owner, names.channel(lock), keep],
    }),
    channel: (lock, { owner }) => `${names.channel(lock)}:${owner}`,
  };

  const write: ModeLayout = {
    acquire: (lock, attempt, turn) => ({
      script: SCRIPTS['write-acquire'],
      keys: fenced(inTurn(names.readWriteKeys(lock), attempt, turn), attempt),
      args: [attempt.claim.owner, String(attempt.lease), retention, flag(attempt.waits), textOf(turn)],
    }),
    update: (lock, { owner }, lease, depth) => ({
      script: SCRIPTS['read-write-update'],
      keys: [lock],
      args: [
        owner,
        lease,
        String(depth?.writes ?? ''),
        String(depth?.reads ?? ''),
        names.readScope(lock),
        names.readWriteChannel(lock),
      ],
    }),
    release: (lock, owner, keep) => ({
      script: SCRIPTS['read-write-release'],
      keys: names.readWriteKeys(lock),
      args: [owner, names.readWriteChannel(lock), keep, names.readScope(lock)],
    }),
    field: (owner) => `${owner}:write`,
    channel: (lock) => names.readWriteChannel(lock),
  };

  const read: ModeLayout = {
    ...write,
    acquire: (lock, { claim, lease, waits, follows }) => ({
      script: SCRIPTS['read-acquire'],
      keys: names.readWriteKeys(lock),
      args: [claim.owner, String(lease), names.readScope(lock), flag(waits), flag(follows)],
    }),
  };

  const semaphore: ModeLayout = {
    ...exclusive,
    acquire: (lock, attempt, turn) => ({
      script: SCRIPTS['semaphore-acquire'],
      keys: inTurn([lock], attempt, turn),
      args: [
        attempt.claim.owner,
        String(attempt.lease),
        String(attempt.claim.permits),
        flag(attempt.thorough),
        textOf(turn),
        shareOf(attempt.claim),
      ],
    }),
    handOver: (lock, from, { claim, lease }) => ({
      script: SCRIPTS['semaphore-hand-over'],
      keys: [lock],
      args: [from, claim.owner, String(lease), names.channel(lock)],
    }),
    update: updateBy(SCRIPTS['semaphore-update'], SCRIPTS['semaphore-pass-on']),
    release: (lock, owner, keep) => ({
      script: SCRIPTS['semaphore-release'],
      keys: [lock],
      args: [owner, names.channel(lock), keep],
    }),
  };

  return { exclusive, fair, read, write, semaphore };
}
