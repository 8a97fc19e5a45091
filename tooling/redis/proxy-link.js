import { connect } from 'node:net';
import { Lane } from './proxy-lane.js';
import { requestFramer } from './proxy-requests.js';

/** A client's connection to the proxy, and its twin to the server. */
export class Link {
  #client;
  #server;
  #requests;
  #replies;
  #relaying = true;

  /** `intercept(link, request)` returns true if it has taken the request. */
  constructor(client, { host, port }, { isSilent, replyDelay, intercept, onClose }) {
    const server = connect({ host, port, noDelay: true, allowHalfOpen: true });
    this.#client = client;
    this.#server = server;
    this.#requests = new Lane({ isSilent });
    this.#replies = new Lane({ isSilent, delay: replyDelay });

    const frame = requestFramer();
    this.#relay(client, server, this.#requests, (chunk) => {
      const request = frame(chunk);
      if (request.length > 0 && !intercept(this, request)) server.write(request);
    });
    this.#relay(server, client, this.#replies, (chunk) => client.write(chunk));
    const closed = (socket) => new Promise((resolve) => socket.once('close', resolve));
    void Promise.all([closed(client), closed(server)]).then(onClose);
  }

  #relay(from, to, lane, forward) {
    const enqueue = (deliver) => this.#relaying && lane.push(deliver);
    from.on('data', (chunk) => enqueue(() => forward(chunk)));
    // A close crosses the network like any byte, so a silence holds it too.
    from.on('end', () => enqueue(() => to.end()));
    from.on('close', () => enqueue(() => to.destroySoon()));
    from.on('error', () => {});
  }

  flush() {
    this.#requests.flush();
    this.#replies.flush();
  }

  reset() {
    this.#stopRelaying();
    resetSocket(this.#client);
    this.#server.destroy();
  }

  async dropReplyTo(request) {
    this.#stopRelaying();
    await this.#runUnheard(request);
    this.reset();
  }

  /** Resets the client's side, and returns a function that sends the request after all. */
  hold(request) {
    this.#stopRelaying();
    resetSocket(this.#client);
    return async () => {
      const answered = await this.#runUnheard(request);
      if (!answered) throw new Error('The connection closed before the server answered the held request.');
    };
  }

  #stopRelaying() {
    this.#relaying = false;
    this.#requests.clear();
    this.#replies.clear();
  }

  // The first bytes back may answer an earlier request. Only the server's close shows that it has run this one.
  #runUnheard(request) {
    const server = this.#server;
    if (server.destroyed || server.readableEnded) {
      server.destroy();
      return Promise.resolve(false);
    }
    return new Promise((resolve) => {
      let answered = false;
      server.once('data', () => {
        answered = true;
        server.end();
      });
      server.once('end', () => server.destroy());
      server.once('close', () => resolve(answered));
      server.write(request);
    });
  }
}

export function resetSocket(socket) {
  // A socket that is already shutting down cannot send a reset.
  if (socket.writable) socket.resetAndDestroy();
  else socket.destroy();
}
