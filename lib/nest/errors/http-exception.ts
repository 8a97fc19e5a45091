import { HttpException, Logger } from '@nestjs/common';
import { type LockError, type LockErrorCode, LockKeyError, LockLostError } from '../../common/errors.js';
import { LOG_CONTEXT } from '../../common/logger.js';

const RESPONSES: Record<LockErrorCode, [status: number, message: string]> = {
  LOCK_BUSY: [409, 'The resource is in use; try again later'],
  LOCK_DEADLOCK: [409, 'The resource is in use; try again later'],
  LOCK_UNAVAILABLE: [503, 'Service unavailable'],
  LOCK_LOST: [500, 'Internal server error'],
  LOCK_KEY: [500, 'Internal server error'],
  LOCK_USAGE: [500, 'Internal server error'],
};

/** The response for a lock error. It shows neither key nor owner. For exception filters on a controller or route. */
export function toHttpException(error: LockError): HttpException {
  const [statusCode, message] = clientsMistake(error) ?? RESPONSES[error.code];
  return new HttpException({ statusCode, message, code: error.code }, statusCode, { cause: error });
}

/** Logs an error that nobody would learn of otherwise: a 500 hides its cause, and some responses reach no client. */
export function logIfHidden(error: LockError, exception: HttpException, reachesClient: boolean): void {
  if (!reachesClient || exception.getStatus() === 500)
    new Logger(LOG_CONTEXT).error(error.message, error.stack);
}

function clientsMistake(error: LockError): [status: number, message: string] | undefined {
  if (error instanceof LockKeyError && error.fromRequest)
    return [400, 'A value that identifies the resource is missing or unusable'];
  if (error instanceof LockLostError && error.reason === 'spent-ticket')
    return [409, 'The ticket has expired or was used'];
  return undefined;
}
