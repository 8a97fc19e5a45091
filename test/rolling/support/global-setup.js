import fetchRedisOnce from '../../../tooling/redis/global-setup.js';
import { buildRelease, FIRST, PREVIOUS } from './old-build.js';

export default async function prepare() {
  await fetchRedisOnce();
  for (const commit of [FIRST, PREVIOUS]) await buildRelease(commit);
}
