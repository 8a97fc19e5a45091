#!/usr/bin/env node
import { main } from './main.js';

for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    // A reader such as `head` leaves once it has enough.
    if (error.code !== 'EPIPE') throw error;
  });
}

void main(process.argv.slice(2), process.env).then((code) => (process.exitCode = code));
