import type { ServerResponse } from 'node:http';
import {
  type CallHandler,
  type ExecutionContext,
  HttpException,
  Inject,
  Injectable,
  type NestInterceptor,
} from '@nestjs/common';
import { Observable, type Subscriber, Subscription } from 'rxjs';
import { currentFrame, frameFor, runInFrame } from '../../lock/context.js';
import type { WorkLock } from '../../lock/lock.js';
import { runLocked } from '../../lock/run.js';
import { isThenable } from '../../common/thenable.js';
import { LockBusyError } from '../../common/errors.js';
import { handlerOf, Route } from './route.js';
import type { LockSpec } from './lock-spec.js';
import { SPEC } from './method.js';
import { resolverRequest } from '../keys/resolver-request.js';
import { LockService } from '../lock.service.js';
import { engineFor, SERVICE } from '../running-apps.js';

/**
 * Takes a handler's lock after the guards, around pipes, inner interceptors and the handler, if the key needs no
 * arguments. `@DistributedLock` applies it, so it needs no registering.
 */
@Injectable()
export class DistributedLockInterceptor implements NestInterceptor {
  constructor(@Inject(LockService) private readonly locks: LockService) {}

  intercept(context: ExecutionContext, next: CallHandler<unknown>): Observable<unknown> {
    const spec = Reflect.getMetadata(SPEC, context.getHandler()) as LockSpec | undefined;
    const http = context.getType() === 'http' ? context.switchToHttp() : undefined;
    const request = http ? http.getRequest<object>() : resolverRequest(context);
    const around = Route.current();
    const registeredTwice = around?.spec === spec && around?.handling.request === request;
    if (!spec || registeredTwice) return next.handle();

    return new Observable((subscriber) => {
      const cancel = new AbortController();
      const reply = http?.getResponse<ServerResponse & { raw?: ServerResponse }>();
      const response = reply?.raw ?? reply;
      if (response) abortOnDisconnect(response, cancel);
      const handler = handlerOf(context, spec.property);
      const route = new Route(spec, { handler, request, response, signal: cancel.signal, args: undefined });
      const handleUnlocked = (): Subscription =>
        runInFrame(frameFor(undefined, route), () => next.handle().subscribe(subscriber));
      if (spec.needsCall) return handleUnlocked();

      route.keys = spec.keysFor({ args: [], request, piped: [] }, undefined, true);
      let waiting = true;
      spec
        .acquire(engineFor({ [SERVICE]: this.locks }, spec.method), route.keys, [cancel.signal])
        .then(
          (lock) => {
            waiting = false;
            if (lock) return handleLocked(lock, route, next, subscriber);
            subscriber.next(undefined);
            subscriber.complete();
          },
          (error: unknown) => {
            if (!spec.fallbacks.standIn || !(error instanceof LockBusyError)) throw error;
            // The function gets the handler's arguments, which the pipes have yet to make.
            route.busy = error;
            if (!subscriber.closed) handleUnlocked();
          },
        )
        .catch((error: unknown) => subscriber.error(error));
      return () => waiting && cancel.abort();
    });
  }
}

async function handleLocked(
  lock: WorkLock,
  route: Route,
  next: CallHandler<unknown>,
  subscriber: Subscriber<unknown>,
): Promise<void> {
  const outside = currentFrame();
  // A result is held back until the release has shown that the lock lasted. A stream cannot be.
  const results: unknown[] = [];
  const emit = route.spec!.returnsObservable
    ? (value: unknown) => runInFrame(outside, () => subscriber.next(value))
    : (value: unknown) => results.push(value);
  route.hold(lock);
  const work = (): Promise<unknown> =>
    new Promise<void>((resolve, reject) => {
      const inner = new Subscription(resolve);
      subscriber.add(inner);
      if (!subscriber.closed)
        inner.add(next.handle().subscribe({ next: emit, error: reject, complete: resolve }));
      // For a `LockLostError`. Adopting a query builder would run it.
    }).then(() => (isThenable(results.at(-1)) ? undefined : results.at(-1)));
  const last = await runLocked(lock, work, { baggage: route, leave: (failed) => route.leave(failed) });
  route.locks[1]?.assertNotLost(last);
  for (const result of results) subscriber.next(result);
  subscriber.complete();
}

function abortOnDisconnect(response: ServerResponse, cancel: AbortController): void {
  const onClose = (): void => {
    if (!response.writableEnded) cancel.abort(new HttpException('Client Closed Request', 499));
  };
  if (response.destroyed) onClose();
  else response.once('close', onClose);
}
