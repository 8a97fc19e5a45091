export { DistributedLockTelemetryModule } from './distributed-lock-telemetry.module.js';
