export {
  LockBusyError,
  LockDeadlockError,
  LockError,
  type LockErrorCode,
  type LockErrorOptions,
  LockKeyError,
  LockLostError,
  type LockLostReason,
  LockUnavailableError,
  LockUsageError,
} from './common/errors.js';
export type { DeadlockWait, LockEvent } from './common/events.js';
export type { LockMode } from './common/mode.js';
export type { Duration } from './common/option-reader.js';
export { currentLock } from './lock/context.js';
export type { LockKey } from './lock/keys.js';
export { Lock } from './lock/lock.js';
export type { LockOptions, WithLockOptions } from './lock/options.js';
export type { LockSettings } from './settings.js';
export {
  DistributedLock,
  type KeySource,
  type LockableMethod,
  type LockDecorator,
  type StreamingMethod,
} from './nest/decorator/distributed-lock.decorator.js';
export { DistributedLockInterceptor } from './nest/decorator/distributed-lock.interceptor.js';
export {
  DistributedLockModule,
  type DistributedLockModuleAsyncOptions,
  type DistributedLockOptionsFactory,
} from './nest/module/distributed-lock.module.js';
export type { DistributedLockModuleOptions } from './nest/module/engine-factory.js';
export { toHttpException } from './nest/errors/http-exception.js';
export type { DistributedLockOptions, LockedMethodOptions } from './nest/decorator/lock-spec.js';
export type { CheckedOptions } from './nest/checked-options.js';
export { LockService } from './nest/lock.service.js';
export { WatchdogService } from './nest/module/watchdog.service.js';
export { WhileLeader, type WhileLeaderOptions } from './nest/leaders/while-leader.decorator.js';
export { LockScope } from './nest/decorator/lock-scope.decorator.js';
export type {
  AwaitedKey,
  ExplainedHolder,
  ForceReleaseOptions,
  LockExplanation,
  LockOverview,
  LongHold,
  ReportingProcess,
  SuspectedDeadlock,
  WaiterGroup,
} from './reports/views.js';
export { currentScope, type Scope } from './lock/scopes/scope.js';
export type { LockInfo } from './store/lock-store.js';
export type { CredentialsProvider, RedisCredentials } from './store/connection/login.js';
export type { ClusterSource, RedisSource } from './store/connection/source.js';
export type { ResumeOptions } from './lock/tickets/resume.js';
