import type { ExecutionContext } from '@nestjs/common';
import { hasPassthrough, isSseHandler, parametersOf, type ParameterSource } from '../nest-internals.js';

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
  return contextType === 'http' && source !== 'response' ? source : undefined;
}
