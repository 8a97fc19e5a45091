import { type ArgumentsHost, Catch, type ExceptionFilter, type Type } from '@nestjs/common';
import { LockError } from '../../common/errors.js';
import { logIfHidden, toHttpException } from './http-exception.js';

/** A socket of socket.io or of ws. */
interface Client {
  connected?: boolean;
  readyState?: number;
  emit?(event: string, payload: object): unknown;
  send?(text: string): void;
  listenerCount?(event: string): number;
}

const OPEN = 1;

/** Sends a gateway's client the `exception` event, as Nest does, with the lock error's code. */
@Catch(LockError as unknown as Type<LockError>)
export class GatewayFilter implements ExceptionFilter<LockError> {
  catch(error: LockError, host: ArgumentsHost): void {
    const exception = toHttpException(error);
    const args = host.getArgs<unknown[]>();
    const [client, data] = args as [Client | undefined, unknown];
    const cause = { pattern: args.at(-1), data: canEcho(data) ? data : undefined };
    const payload = { status: 'error', message: exception.message, code: error.code, cause };
    const sent = client !== undefined && send(client, payload);
    logIfHidden(error, exception, sent);
  }
}

function send(client: Client, payload: object): boolean {
  // On ws, `emit` stays in this process. An app that listens there passes the event on itself.
  if (typeof client.readyState === 'number' && client.send && !client.listenerCount?.('exception')) {
    if (client.readyState !== OPEN) return false;
    client.send(JSON.stringify({ event: 'exception', data: payload }));
    return true;
  }
  if (!client.emit || client.connected === false) return false;
  client.emit('exception', payload);
  return true;
}

/** Whether the message's data can be sent back: it can be serialised, and has no binary upload. */
function canEcho(data: unknown): boolean {
  try {
    let binary = false;
    const withoutBinary = (value: unknown): unknown => {
      binary ||= ArrayBuffer.isView(value) || value instanceof ArrayBuffer;
      return binary ? undefined : value;
    };
    JSON.stringify(data, function (this: Record<string, unknown>, name) {
      return withoutBinary(this[name]);
    });
    return !binary;
  } catch {
    return false;
  }
}
