export { DistributedLockTestingModule } from './distributed-lock-testing.module.js';
export { LockTestKit } from './lock-test-kit.js';
