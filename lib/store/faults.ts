import { messageOf } from '../common/errors.js';
import { StoreError } from './store-error.js';

const PASSING =
  /\b(LOADING|BUSY|TRYAGAIN|CLUSTERDOWN|MASTERDOWN|NOREPLICAS|READONLY|UNBLOCKED|MOVED|ASK|OTHERMASTER)\b|replica instances|non local key|hash slot|cluster is down|read only (replica|slave)/;
// Replies of a server that can serve nobody for now, which is as good as none.
const DOWN = /\b(LOADING|BUSY|CLUSTERDOWN|MASTERDOWN)\b|cluster is down/;
const TURNED_AWAY = /\b(ERR|DENIED|NOPERM)\b/;
const BAD_SETTINGS = /\b(WRONGPASS|NOAUTH)\b|invalid password|No such master/;
const REPEATED_ARGUMENTS = /, with args beginning with:.*/;
const BAD_CERTIFICATE = /CERT|ERR_TLS|ERR_SSL|UNABLE_TO_VERIFY/;

/** For an error that Redis replied with. `ran` says whether the script had started. */
export function replyFault(text: string, ran: boolean, cause: unknown = new Error(text)): StoreError {
  if (text.includes('WRONGTYPE')) return StoreError.otherData(cause);
  const permits = /\bPERMITS (\d+)/.exec(text)?.[1];
  if (permits) return StoreError.otherPermits(Number(permits));
  const fault = isPassing(text) ? 'transient' : 'refused';
  return new StoreError(`Redis refused: ${text}`, fault, ran, cause, DOWN.test(text));
}

/** For an error of the connection. `previous` is the fault before it, if the connection has not worked since. */
export function connectionFault(error: unknown, previous?: StoreError): StoreError {
  const { lastNodeError } = error as { lastNodeError?: unknown };
  if (lastNodeError) return connectionFault(lastNodeError, previous);
  if (error instanceof StoreError) return error;
  const { code = '', syscall } = error as { code?: string; syscall?: string };
  const text = messageOf(withoutArguments(error)) || code;
  // What was sent behind a refused login says less than the refusal.
  if (text.includes('NOAUTH') && previous?.message.includes('WRONGPASS')) return previous;
  const lasting = isLoginFailure(error) || isBadCertificate(error) || isFailedSelect(error);
  const message = `${lasting ? 'cannot log in to Redis' : 'cannot reach Redis'}: ${text}`;
  // A server that turns a client away also drops it, which must not pass for an outage.
  const dropped = previous?.outage === false && syscall !== 'connect' && syscall !== 'getaddrinfo';
  const outage = DOWN.test(text) || !(lasting || dropped || isReply(error) || TURNED_AWAY.test(text));
  return new StoreError(message, lasting ? 'refused' : 'transient', false, error, outage);
}

/** For a connection that ended without saying why. */
export function closedFault(address: string | undefined): StoreError {
  const message = `cannot reach Redis: the connection${address ? ` to ${address}` : ''} closed`;
  return new StoreError(message, 'transient', false, undefined, true);
}

export function isPassing(text: string): boolean {
  return PASSING.test(text);
}

export function isLoginFailure(error: unknown): boolean {
  return BAD_SETTINGS.test(messageOf(error));
}

/** Redis says this to a new connection, whatever that has sent, and closes it. */
export function isServerFull(error: unknown): boolean {
  return messageOf(error).includes('max number of clients');
}

export function isBadCertificate(error: unknown): boolean {
  return BAD_CERTIFICATE.test((error as { code?: string }).code ?? '');
}

export function isFailedSelect(error: unknown): boolean {
  return commandOf(error) === 'select';
}

export function isRedirection(error: unknown): boolean {
  return /^(MOVED|ASK) /.test(messageOf(error));
}

export function isOtherMaster(error: unknown): boolean {
  return messageOf(error).includes('OTHERMASTER');
}

/** ioredis puts its own words before any error that follows a Cluster's last redirection. */
export function isUnknownScript(error: unknown): boolean {
  return /^(Too many Cluster redirections\. Last error: \w+: )?NOSCRIPT/.test(messageOf(error));
}

export function isCrossSlot(error: unknown): boolean {
  return messageOf(error).includes('CROSSSLOT');
}

/** Whether Redis answered, as opposed to the connection failing with the outcome unknown. */
export function isReply(error: unknown): boolean {
  return commandOf(error) !== undefined || messageOf(error).startsWith('Too many Cluster redirections');
}

/** A failed command's arguments may be a password or other callers' keys. ioredis attaches them, and Redis may repeat them. */
export function withoutArguments(error: unknown): unknown {
  const name = commandOf(error);
  if (name === undefined) return error;
  const { message, stack } = error as Error;
  return Object.assign(error as object, {
    command: { name },
    message: message.replace(REPEATED_ARGUMENTS, ''),
    stack: stack?.replace(REPEATED_ARGUMENTS, ''),
  });
}

// This marks a reply. Its class does not: a minifier renames it, and a passed client may bring another copy of it.
function commandOf(error: unknown): string | undefined {
  return (error as { command?: { name: string } } | undefined)?.command?.name;
}
