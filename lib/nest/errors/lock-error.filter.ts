import type { ServerResponse } from 'node:http';
import {
  type ArgumentsHost,
  Catch,
  type ExceptionFilter,
  type HttpException,
  Inject,
  Logger,
  type Type,
} from '@nestjs/common';
import { ApplicationConfig, BaseExceptionFilter, HttpAdapterHost } from '@nestjs/core';
import { throwError } from 'rxjs';
import { LockError } from '../../common/errors.js';
import { LOG_CONTEXT } from '../../common/logger.js';
import { isFromEvent } from './event-marker.js';
import { toGraphqlError } from './graphql-error.js';
import { toHttpException } from './http-exception.js';

const CAUGHT_TYPES = '__filterCatchExceptions__';

/**
 * Gives lock errors their status and code. A filter costs nothing until something throws, unlike a global interceptor.
 * It goes before the application's global filters, since a catch-all would answer 500, and then hands over to them.
 */
@Catch(LockError as unknown as Type<LockError>)
export class LockErrorFilter implements ExceptionFilter<LockError> {
  constructor(
    @Inject(ApplicationConfig) private readonly config: ApplicationConfig,
    @Inject(HttpAdapterHost) private readonly adapterHost: HttpAdapterHost,
  ) {}

  /** Nest asks the filter that was added last first. */
  goFirst(): void {
    this.config.addGlobalFilter(this);
  }

  catch(error: LockError, host: ArgumentsHost): unknown {
    const type = host.getType<string>();
    if (type === 'http') return this.answerRequest(error, host);
    const own = this.applicationFilterFor(error, true);
    if (own) return own.catch(error, host);
    if (type === 'graphql') throw forGraphqlClient(error);
    if (type !== 'rpc') throw error;

    const exception = toHttpException(error);
    report(error, exception, !isFromEvent(error));
    return throwError(() => ({ status: 'error', message: exception.message, code: error.code }));
  }

  private answerRequest(error: LockError, host: ArgumentsHost): unknown {
    const { httpAdapter } = this.adapterHost;
    const response = host.switchToHttp().getResponse<Partial<ServerResponse> & { raw?: ServerResponse }>();
    // Fastify's middleware gets Node's own response, which its adapter knows only from Nest 12 on.
    const raw = response.raw ?? response;
    const answered = raw.headersSent || httpAdapter.isHeadersSent(response);
    if ((error.code === 'LOCK_BUSY' || error.code === 'LOCK_DEADLOCK') && !answered) {
      if (response.setHeader) response.setHeader('Retry-After', '1');
      else httpAdapter.setHeader(response, 'Retry-After', '1');
    }
    const own = this.applicationFilterFor(error, false);
    if (own) return own.catch(error, host);

    const exception = toHttpException(error);
    report(error, exception, !answered && !raw.destroyed);
    const next = this.applicationFilterFor(exception, true);
    if (next) return next.catch(exception, host);
    if (answered && !httpAdapter.isHeadersSent(response)) return void raw.end?.();
    return new BaseExceptionFilter(httpAdapter).catch(exception, host);
  }

  private applicationFilterFor(error: Error, orCatchAll: boolean): ExceptionFilter | undefined {
    return this.config.getGlobalFilters().findLast((filter: ExceptionFilter) => {
      if (filter instanceof LockErrorFilter) return false;
      const types = (Reflect.getMetadata(CAUGHT_TYPES, filter.constructor) ?? []) as Type[];
      // A filter for `Error` is a catch-all in all but name.
      if (types.length === 0 || types.includes(Error)) return orCatchAll;
      return types.some((type) => error instanceof type);
    });
  }
}

export function forGraphqlClient(error: LockError): HttpException {
  const exception = toHttpException(error);
  report(error, exception, true);
  return toGraphqlError(exception, error.code);
}

/** Nest would have logged a 500, as it does any error that it does not know. */
function report(error: LockError, exception: HttpException, reachesClient: boolean): void {
  if (!reachesClient || exception.getStatus() === 500)
    new Logger(LOG_CONTEXT).error(error.message, error.stack);
}
