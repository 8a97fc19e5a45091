export { startCluster } from './cluster.js';
export { findRedis, hasBinary } from './find.js';
export { freePort } from './ports.js';
export { startProxy } from './proxy.js';
export { startReplica } from './replica.js';
export { startSentinel } from './sentinel.js';
export { startRedis } from './server.js';
export { until } from './until.js';
