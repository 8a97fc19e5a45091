import type { ServerResponse } from 'node:http';
import type { ExecutionContext } from '@nestjs/common';
import type { LockBusyError } from '../../common/errors.js';
import { currentFrame } from '../../lock/context.js';
import { abortAsReleased, type WorkLock } from '../../lock/lock.js';
import { hasPassthrough, isSseHandler, parametersOf, type ParameterSource } from '../nest-internals.js';
import type { LockSpec, SpelledKeys } from './lock-spec.js';

/** One call of a handler by Nest, for all the locks in it. */
export interface Handling {
  readonly handler: Handler;
  readonly request: object | undefined;
  readonly response: ServerResponse | undefined;
  /** Aborts if the client leaves. */
  readonly signal: AbortSignal;
  /** The handler's, once the pipes have made them. */
  args: readonly unknown[] | undefined;
}

export interface Grant {
  readonly lock: WorkLock;
  /** Set where the lock is shared with the interceptor, in place of closing it. Never rejects. */
  readonly leave?: (failed?: boolean) => Promise<void>;
  /** Set by `coalesce`: passes the run on to the calls that share it. */
  readonly share?: (run: Promise<unknown>) => void;
}

/** What the interceptor passes down to the handler's wrapper, and the hold that the two share. */
export class Route {
  /** Set if the interceptor could work the keys out. */
  keys: SpelledKeys | undefined;
  /** Set if the interceptor found the lock busy, and has left the answer to an `onBusy` function. */
  busy: LockBusyError | undefined;
  /** The interceptor's, and then one for the keys as the pipes have spelled them, if those differ. */
  readonly locks: WorkLock[] = [];
  /** The interceptor and the handler each keep the locks until they are done, in whichever order that is. */
  private users = 0;
  private failed = false;
  private handlerEnded: Promise<void> | undefined;

  /** `spec` is undefined inside the handler, where only the request is of use. */
  constructor(
    readonly spec: LockSpec | undefined,
    readonly handling: Handling,
    readonly outermost = true,
  ) {}

  static current(): Route | undefined {
    const baggage = currentFrame()?.baggage;
    return baggage instanceof Route ? baggage : undefined;
  }

  /** For the method's body, or for the next `@DistributedLock` on the same handler. */
  inside(): Route {
    return new Route(this.spec?.inner, this.handling, false);
  }

  /** Calls `listener` once the response is complete, or the client has gone. */
  afterResponse(listener: () => void): void {
    const { response, signal } = this.handling;
    if (response?.destroyed || response?.writableEnded || signal.aborted) listener();
    else response?.once('close', listener);
  }

  hold(lock: WorkLock): void {
    this.locks.push(lock);
    this.users ||= 1;
  }

  /** The route's lock, or undefined if that hold is over. The caller must call `leave`. */
  async join(): Promise<Grant | undefined> {
    // An inner interceptor may retry after a timeout, while the first run of the handler goes on.
    while (this.handlerEnded) await this.handlerEnded;
    const lock = this.locks.at(-1);
    if (!lock || this.users === 0) return undefined;
    this.users++;
    this.keepForScope(lock);
    let ended: () => void;
    this.handlerEnded = new Promise((resolve) => (ended = resolve));
    return {
      lock,
      leave: (failed) => {
        this.handlerEnded = undefined;
        ended();
        return this.leave(failed);
      },
    };
  }

  async leave(failed = false): Promise<void> {
    this.failed ||= failed;
    if (--this.users > 0) return;
    // Not at the failure itself, after which an inner interceptor may run the handler again.
    if (this.failed) this.locks.forEach(abortAsReleased);
    if (this.locks[1]) await this.locks[1].close();
    await this.locks[0]?.close();
  }

  /** A scope on the handler begins after the grant, and outlasts an interceptor that gives up, as on a timeout. */
  private keepForScope(lock: WorkLock): void {
    const scope = currentFrame()?.scope;
    const keeper = scope?.keeper;
    if (!keeper || lock.keeper || !(this.spec?.options.reentrant || scope.inTransaction)) return;
    this.users++;
    keeper.afterRelease(() => void this.leave());
  }
}

/** What the decorators of a handler and its parameters say. */
export interface Handler {
  /** It has `@Res()`, so Nest does not answer for it. */
  readonly answersItself: boolean;
  readonly sendsEvents: boolean;
  /** The arguments that are made from the request, and the placeholder's path that each is made from. */
  readonly parameters: readonly { readonly index: number; readonly path: readonly string[] }[];
}

const handlers = new WeakMap<object, Handler>();

export function handlerOf(context: ExecutionContext, property: string | symbol): Handler {
  const method = context.getHandler();
  let handler = handlers.get(method);
  if (!handler) handlers.set(method, (handler = read(context, property)));
  return handler;
}

function read(context: ExecutionContext, property: string | symbol): Handler {
  const type = context.getType<string>();
  const parameters = parametersOf(context.getClass(), property);
  return {
    answersItself:
      type === 'http' &&
      parameters.some(({ source }) => source === 'response') &&
      !hasPassthrough(context.getClass(), property),
    sendsEvents: isSseHandler(context.getHandler()),
    parameters: parameters.flatMap(({ source, index, data }) => {
      const root = placeholderFor(source, type);
      if (!root) return [];
      if (typeof data !== 'string') return [{ index, path: [root] }];
      return [{ index, path: [root, root === 'headers' ? data.toLowerCase() : data] }];
    }),
  };
}

/** The first part of the key placeholder that reads the same value as the parameter. */
function placeholderFor(source: ParameterSource | undefined, contextType: string): string | undefined {
  if (contextType === 'graphql') return source === 'body' ? 'params' : undefined;
  return contextType === 'http' && source !== 'response' && source !== 'next' ? source : undefined;
}
