import { Inject, Module } from '@nestjs/common';
import { LockService } from '../../nest/lock.service.js';
import { OpenTelemetryObserver } from './tracer.js';

/** Reports spans and metrics through `@opentelemetry/api`. Start the SDK before the application is created. */
@Module({})
export class DistributedLockTelemetryModule {
  constructor(@Inject(LockService) locks: LockService) {
    locks.engine.observer.all.push(new OpenTelemetryObserver());
  }
}
