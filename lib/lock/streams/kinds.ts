import { Socket } from 'node:net';
import { types } from 'node:util';
import { isObservable } from 'rxjs';
import { HeldIterator } from './held-iterator.js';

/** Known by its shape, as `readable-stream` and others bring classes of their own. */
export interface NodeStream extends NodeJS.EventEmitter {
  pipe(destination: unknown, options?: unknown): unknown;
  read?(): unknown;
  destroy?(error?: Error): unknown;
  readonly destroyed?: boolean;
  readonly readableEnded?: boolean;
  readonly writableEnded?: boolean;
  readonly readableFlowing?: boolean | null;
  readonly readableLength?: number;
  readonly writableLength?: number;
  readonly _readableState?: { readonly ended?: boolean };
}

/** A result whose work may be still to come. `other` cannot be held. */
export type LateResult = {
  readonly what: string;
  /** It is there to be read to its end, unlike a socket, a source of events, or a cursor with methods of its own. */
  readonly ends?: boolean;
} & (
  | { readonly kind: 'node'; readonly stream: NodeStream }
  | { readonly kind: 'web'; readonly stream: ReadableStream<unknown> }
  | { readonly kind: 'iterable'; readonly iterable: AsyncIterable<unknown> }
  | { readonly kind: 'other' }
);

type Members = Record<string | symbol, unknown>;

export function lateResultOf(result: unknown): LateResult | undefined {
  if (typeof result !== 'object' || result === null) return undefined;
  try {
    return classify(result as Members);
  } catch {
    // A proxy may throw for a member that it does not know.
    return undefined;
  }
}

/** Whether all that is left of it is in memory already, as with a `StreamableFile` of a buffer. */
export function isSpent(late: LateResult): boolean {
  if (late.kind !== 'node') return false;
  const { stream } = late;
  return Boolean(stream.destroyed || (stream.read ? stream._readableState?.ended : stream.writableEnded));
}

function classify(value: Members): LateResult | undefined {
  if (isNodeStream(value))
    return { kind: 'node', what: 'a stream', stream: value, ends: isPlainStream(value) };
  if (typeof value.getStream === 'function' && typeof value.getHeaders === 'function') {
    const stream: unknown = value.getStream();
    if (isNodeStream(stream)) return { kind: 'node', what: 'a StreamableFile', stream, ends: true };
  }
  if (typeof value.getReader === 'function')
    return {
      kind: 'web',
      what: 'a web stream',
      stream: value as unknown as ReadableStream<unknown>,
      ends: !value.locked,
    };
  if (typeof value[Symbol.asyncIterator] === 'function')
    return {
      kind: 'iterable',
      what: 'an async iterable',
      iterable: value as unknown as AsyncIterable<unknown>,
      ends:
        value instanceof HeldIterator || (types.isGeneratorObject(value) && Object.keys(value).length === 0),
    };
  if (typeof value.next === 'function' && types.isGeneratorObject(value))
    return { kind: 'other', what: 'a synchronous generator' };
  if (isObservable(value)) return { kind: 'other', what: 'an Observable' };
  if (typeof ((value.writable ?? value) as Members).getWriter === 'function')
    return { kind: 'other', what: 'a web stream that is written to' };
  return undefined;
}

function isPlainStream(stream: object): boolean {
  const { next, setHeader } = stream as Members;
  return !(stream instanceof Socket) && typeof next !== 'function' && typeof setHeader !== 'function';
}

function isNodeStream(value: unknown): value is NodeStream {
  const stream = value as Members | undefined;
  return typeof stream?.pipe === 'function' && typeof stream.on === 'function';
}
