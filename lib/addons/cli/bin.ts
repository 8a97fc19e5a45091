#!/usr/bin/env node
import { EXIT, PROGRAM } from './command.js';
import { main } from './main.js';
import { tell } from './output/terminal.js';

const streams = [process.stdout, process.stderr];

for (const stream of streams) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    // A reader such as `head` leaves once it has enough.
    if (error.code === 'EPIPE') return;
    // Node would exit with 1, which a script takes for an answer.
    tell([`${PROGRAM}: cannot write the output: ${error.code}`]);
    process.exit(EXIT.unavailable);
  });
}

void main(process.argv.slice(2), process.env).then(async (code) => {
  await Promise.all(streams.map((stream) => new Promise((flushed) => stream.write('', flushed))));
  // ioredis may still be waiting to try a sentinel again.
  process.exit(code);
});
