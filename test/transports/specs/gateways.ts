import assert from 'node:assert/strict';
import { once } from 'node:events';
import { describe, it } from 'node:test';
import { Catch, UseFilters } from '@nestjs/common';
import { WsAdapter } from '@nestjs/platform-ws';
import { SubscribeMessage, WebSocketGateway, WsException } from '@nestjs/websockets';
import { DistributedLock, LockError } from 'nestjs-distributed-lock';
import { io } from 'socket.io-client';
import WebSocket from 'ws';
import { BUSY, NEST, Orders, serve, until } from './support.js';

@Catch(LockError)
class OwnFilter {
  catch(error, host) {
    host.switchToWs().getClient().emit('exception', { own: error.code });
  }
}

@WebSocketGateway()
class Chat {
  constructor(private readonly orders: Orders) {}

  @SubscribeMessage('locked')
  @DistributedLock('secret')
  async locked() {}

  @SubscribeMessage('beneath')
  beneath() {
    return this.orders.pay();
  }

  @SubscribeMessage('key')
  @DistributedLock('room:#{1.room}')
  async key(_client: unknown, _data: { room?: string }) {}

  @SubscribeMessage('leave')
  leave(client) {
    if (client.disconnect) client.disconnect();
    else client.terminate();
    return this.orders.pay();
  }

  @SubscribeMessage('declined')
  @DistributedLock('free')
  async declined() {
    throw new WsException({ declined: true });
  }
}

@WebSocketGateway()
@UseFilters(OwnFilter)
class FilteredChat extends Chat {}

const CLIENTS = {
  async 'socket.io'(t, gateway = Chat) {
    const served = await serve(t, 'express', { providers: [gateway] });
    const socket = io(served.url, { transports: ['websocket'], reconnection: false });
    t.after(() => socket.close());
    const send = (event, data) => void socket.emit(event, data);
    return { ...served, send, next: () => new Promise<any>((resolve) => socket.once('exception', resolve)) };
  },
  async ws(t) {
    const prepare = (app) => app.useWebSocketAdapter(new WsAdapter(app));
    const served = await serve(t, 'express', { providers: [Chat] }, { prepare });
    const socket = new WebSocket(served.url.replace('http', 'ws'));
    t.after(() => socket.terminate());
    await once(socket, 'open');
    const next = async () => {
      const { event, data } = JSON.parse(String(await once(socket, 'message').then(([text]) => text)));
      assert.equal(event, 'exception');
      return data;
    };
    return { ...served, next, send: (event, data) => socket.send(JSON.stringify({ event, data })) };
  },
};

describe(`Nest ${NEST}: gateways`, { timeout: 120_000 }, () => {
  for (const [name, connect] of Object.entries(CLIENTS)) {
    it(`gives a client of ${name} the code, and not the key`, async (t) => {
      const { send, next, errors } = await connect(t);
      for (const pattern of ['locked', 'beneath']) {
        send(pattern, { n: 1 });
        const cause = { pattern, data: { n: 1 } };
        assert.deepEqual(await next(), { status: 'error', message: BUSY, code: 'LOCK_BUSY', cause });
      }
      assert.deepEqual(errors, []);
      send('key', {});
      assert.equal((await next()).code, 'LOCK_KEY');
      assert.equal(errors.length, 1);
    });

    it(`logs the error of a client of ${name} that has left`, async (t) => {
      const { send, errors } = await connect(t);
      send('leave', {});
      assert.match(await until(() => errors[0]), /"secret": still busy/);
    });
  }

  it('sends no upload back', async (t) => {
    const { send, next } = await CLIENTS['socket.io'](t);
    send('locked', { file: Buffer.alloc(10) });
    assert.deepEqual((await next()).cause, { pattern: 'locked' });
  });

  it("leaves the gateway's own filters and errors alone", async (t) => {
    const { send, next } = await CLIENTS['socket.io'](t, FilteredChat);
    send('locked', {});
    assert.deepEqual(await next(), { own: 'LOCK_BUSY' });
    send('declined', {});
    assert.deepEqual(await next(), { declined: true });
  });
});
