import type { ExecutionContext } from '@nestjs/common';

// Nest's own metadata, by name. GraphQL notes a resolver's `@Args` as a body.
const PARAMETERS = '__routeArguments__';
const PASSTHROUGH = '__responsePassthrough__';
const SSE = '__sse__';
const RESPONSE = '1';
const HTTP_PARTS: Record<string, string> = { 3: 'body', 4: 'query', 5: 'params', 6: 'headers' };
const GRAPHQL_PARTS: Record<string, string> = { 3: 'params' };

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
  const parts = type === 'http' ? HTTP_PARTS : type === 'graphql' ? GRAPHQL_PARTS : {};
  const noted = (Reflect.getMetadata(PARAMETERS, context.getClass(), property) ?? {}) as Record<
    string,
    { index: number; data?: unknown }
  >;
  const all = Object.entries(noted).map(([name, parameter]) => ({ kind: name.split(':')[0]!, ...parameter }));
  return {
    answersItself:
      type === 'http' &&
      all.some(({ kind }) => kind === RESPONSE) &&
      !Reflect.getMetadata(PASSTHROUGH, context.getClass(), property),
    sendsEvents: Reflect.hasMetadata(SSE, context.getHandler()),
    parameters: all.flatMap(({ kind, index, data }) => {
      const part = parts[kind];
      if (!part) return [];
      if (typeof data !== 'string') return [{ index, path: [part] }];
      return [{ index, path: [part, part === 'headers' ? data.toLowerCase() : data] }];
    }),
  };
}
