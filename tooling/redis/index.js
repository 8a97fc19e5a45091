export { findRedis, hasBinary } from './find.js';
export { freePort } from './ports.js';
export { startRedis } from './server.js';
export { until } from './until.js';
