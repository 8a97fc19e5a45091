// Writes HTTP by hand: node:http's client costs about as much as the server, and would hide the difference.
import { connect } from 'node:net';
import { serve } from './serve.js';

const END_OF_BODY = '}';
let freshIds = 0;

function keepRequesting({ port, route }, deadline) {
  return new Promise((resolve, reject) => {
    const socket = connect({ host: '127.0.0.1', port, noDelay: true }).setEncoding('latin1');
    const request = () => socket.write(`GET /${route}/${freshIds++} HTTP/1.1\r\nHost: localhost\r\n\r\n`);
    let response = '';
    let answered = 0;

    socket.on('connect', request).on('error', reject);
    socket.on('close', () => reject(new Error('The server closed the connection')));
    socket.on('data', (chunk) => {
      response += chunk;
      if (!response.endsWith(END_OF_BODY)) return;
      if (!response.startsWith('HTTP/1.1 200')) return socket.destroy(new Error(response.split('\r\n')[0]));
      response = '';
      answered++;
      if (performance.now() < deadline) return request();
      resolve(answered);
      socket.destroy();
    });
  });
}

serve({
  async load({ connections, seconds, ...target }) {
    const startedAt = performance.now();
    const deadline = startedAt + seconds * 1000;
    const counts = await Promise.all(
      Array.from({ length: connections }, () => keepRequesting(target, deadline)),
    );
    return { requests: counts.reduce((a, b) => a + b), elapsedMs: performance.now() - startedAt };
  },
});
