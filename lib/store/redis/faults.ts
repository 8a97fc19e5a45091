import { messageOf } from '../../common/errors.js';
import { StoreError } from '../lock-store.js';

const PASSING =
  /\b(LOADING|BUSY|TRYAGAIN|CLUSTERDOWN|MASTERDOWN|NOREPLICAS|READONLY|UNBLOCKED|MOVED|ASK)\b|replica instances|non local key|hash slot|cluster is down|read only (replica|slave)/;
const BAD_SETTINGS = /\b(WRONGPASS|NOAUTH)\b|invalid password|No such master/;
const BAD_CERTIFICATE = /CERT|ERR_TLS|ERR_SSL|UNABLE_TO_VERIFY/;

/** For an error that Redis replied with. `ran` says whether the script had started. */
export function replyFault(
  text: string,
  clustered: boolean,
  ran: boolean,
  cause: unknown = new Error(text),
): StoreError {
  if (text.includes('WRONGTYPE')) return StoreError.otherData(cause);
  const permits = /\bPERMITS (\d+)/.exec(text)?.[1];
  if (permits) return StoreError.otherPermits(Number(permits));
  if (!clustered && text.startsWith('MOVED')) {
    return new StoreError(
      'Redis is a Cluster; pass an ioredis Cluster as the redis option',
      'refused',
      false,
      cause,
    );
  }
  return new StoreError(`Redis refused: ${text}`, PASSING.test(text) ? 'transient' : 'refused', ran, cause);
}

/** For an error of the connection. */
export function connectionFault(error: unknown): StoreError {
  const { lastNodeError } = error as { lastNodeError?: unknown };
  if (lastNodeError) return connectionFault(lastNodeError);
  const { code = '' } = error as { code?: string };
  const text = messageOf(error) || code;
  const lasting = BAD_SETTINGS.test(text) || BAD_CERTIFICATE.test(code) || isFailedSelect(error);
  const message = `${lasting ? 'cannot log in to Redis' : 'cannot reach Redis'}: ${text}`;
  return new StoreError(message, lasting ? 'refused' : 'transient', false, withoutCommand(error));
}

/** For a connection that ended without saying why. */
export function closedFault(address: string | undefined): StoreError {
  const message = `cannot reach Redis: the connection${address ? ` to ${address}` : ''} closed`;
  return new StoreError(message, 'transient', false);
}

export function isFailedSelect(error: unknown): boolean {
  return isReply(error) && (error as { command?: { name: string } }).command?.name === 'select';
}

/** Whether Redis answered, as opposed to the connection failing with the outcome unknown. */
export function isReply(error: unknown): boolean {
  return (
    (error as Error).name === 'ReplyError' || messageOf(error).startsWith('Too many Cluster redirections')
  );
}

/** ioredis attaches the failed command, whose arguments may be a password or other callers' keys. */
export function withoutCommand(error: unknown): unknown {
  Reflect.deleteProperty(error as object, 'command');
  return error;
}
