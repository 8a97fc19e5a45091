import type { ServerResponse } from 'node:http';
import { type ArgumentsHost, Catch, type ExceptionFilter, Inject, type Type } from '@nestjs/common';
import { ApplicationConfig, BaseExceptionFilter, HttpAdapterHost } from '@nestjs/core';
import { throwError } from 'rxjs';
import { LockError } from '../../common/errors.js';
import { caughtTypesOf } from '../nest-internals.js';
import { toGraphqlError } from './graphql-errors.js';
import { logIfHidden, toHttpException } from './http-exception.js';
import { isFromEvent } from './local-filters.js';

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
    if (type === 'graphql') throw toGraphqlError(error);
    if (type !== 'rpc') throw error;

    const exception = toHttpException(error);
    logIfHidden(error, exception, !isFromEvent(error));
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
    logIfHidden(error, exception, !answered && !raw.destroyed);
    const next = this.applicationFilterFor(exception, true);
    if (next) return next.catch(exception, host);
    if (answered && !httpAdapter.isHeadersSent(response)) return void raw.end?.();
    return new BaseExceptionFilter(httpAdapter).catch(exception, host);
  }

  private applicationFilterFor(error: Error, orCatchAll: boolean): ExceptionFilter | undefined {
    return this.config.getGlobalFilters().findLast((filter: ExceptionFilter) => {
      if (filter instanceof LockErrorFilter) return false;
      const types = caughtTypesOf(filter.constructor);
      // A filter for `Error` is a catch-all in all but name.
      if (types.length === 0 || types.includes(Error)) return orCatchAll;
      return types.some((type) => error instanceof type);
    });
  }
}
