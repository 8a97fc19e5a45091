import { findRedis } from './find.js';

export default async function fetchRedisOnce() {
  const { description } = await findRedis();
  // stderr, like jest's own report, so that --json stays parsable.
  process.stderr.write(`\nUsing ${description}\n`);
}
