import { once } from 'node:events';
import { createServer } from 'node:net';
import { HOST } from './ports.js';
import { Link, resetSocket } from './proxy-link.js';

/**
 * A TCP proxy that fails on demand. A "request" is the whole commands that arrive together, so a pipeline
 * is one request, and `match` sees its RESP text.
 */
export async function startProxy({ host, port }) {
  const links = new Set();
  // As if stuck in a middlebox, so a reset does not reach them.
  const heldLinks = new Set();
  const strandedLinks = new WeakSet();
  let traps = [];
  let mode = 'open';
  let replyDelay = 0;

  function accept(socket) {
    socket.on('error', () => {});
    if (mode === 'refusing') return resetSocket(socket);
    const link = new Link(
      socket,
      { host, port },
      {
        isSilent: () => mode === 'silent' || strandedLinks.has(link),
        replyDelay: () => replyDelay,
        intercept,
        onClose: () => links.delete(link) || heldLinks.delete(link),
      },
    );
    links.add(link);
  }

  function intercept(link, request) {
    const index = traps.findIndex(({ match }) => matches(match, request.toString()));
    if (index === -1) return false;
    const [trap] = traps.splice(index, 1);
    trap.spring(link, request);
    return true;
  }

  function setTrap(match, act) {
    return new Promise((resolve) =>
      traps.push({ match, spring: (link, request) => resolve(act(link, request)) }),
    );
  }

  function reset() {
    for (const link of links) link.reset();
  }

  function flush() {
    for (const link of links) link.flush();
  }

  const listener = createServer({ noDelay: true, allowHalfOpen: true }, accept).listen(0, HOST);
  await once(listener, 'listening');
  const address = { host: HOST, port: listener.address().port };

  return {
    ...address,
    url: `redis://${address.host}:${address.port}`,
    reset,
    silence() {
      mode = 'silent';
    },
    /** Silences the open connections for good and lets new ones through, as a NAT that lost its table does. */
    strand() {
      for (const link of links) strandedLinks.add(link);
    },
    refuse() {
      mode = 'refusing';
      reset();
    },
    /** Also ends the delay and disarms the traps that have not sprung; their promises stay pending. */
    restore() {
      mode = 'open';
      replyDelay = 0;
      traps = [];
      flush();
    },
    delayReplies(milliseconds) {
      replyDelay = milliseconds;
      flush();
    },
    dropNextReply: (match) => setTrap(match, (link, request) => link.dropReplyTo(request)),
    holdNextRequest: (match) =>
      setTrap(match, (link, request) => {
        links.delete(link);
        heldLinks.add(link);
        return link.hold(request);
      }),
    async stop() {
      const closed = new Promise((resolve) => listener.close(resolve));
      for (const link of [...links, ...heldLinks]) link.reset();
      await closed;
    },
  };
}

function matches(match, request) {
  if (match === undefined) return true;
  // A report names the keys that are held, and must not spring a trap that was set for their own commands.
  const commands = request.split(/(?=\*\d+\r\n\$\d+\r\n)/);
  const text = commands.filter((command) => !command.includes('redisson_lock_reports:')).join('');
  // Unlike test(), search() keeps no state in a global pattern.
  return typeof match === 'function' ? match(text) : text.search(match) !== -1;
}
