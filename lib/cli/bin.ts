#!/usr/bin/env node
import { main } from './main.js';

const streams = [process.stdout, process.stderr];

for (const stream of streams) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    // A reader such as `head` leaves once it has enough.
    if (error.code !== 'EPIPE') throw error;
  });
}

void main(process.argv.slice(2), process.env).then(async (code) => {
  await Promise.all(streams.map((stream) => new Promise((flushed) => stream.write('', flushed))));
  // ioredis may still be waiting to try a sentinel again.
  process.exit(code);
});
