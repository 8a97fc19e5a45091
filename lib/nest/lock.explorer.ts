import {
  Inject,
  Injectable,
  type OnApplicationBootstrap,
  type OnModuleDestroy,
  type OnModuleInit,
} from '@nestjs/common';
import { DiscoveryService } from '@nestjs/core';
import { LockUsageError } from '../common/errors.js';
import { runOutsideLocks } from '../locking/context.js';
import type { Engine } from '../locking/engine.js';
import { Candidate } from './candidate.js';
import { SYNCHRONOUS } from './distributed-lock.decorator.js';
import { LockService } from './lock.service.js';
import { synchronous } from './locked-call.js';
import { leadersOf } from './while-leader.decorator.js';

type Wrapper = ReturnType<DiscoveryService['getProviders']>[number];

// The testing module and the real one it stands in for share an engine, and only one may start the leaders.
const explored = new WeakSet<Engine>();

/** Looks through the application at boot, for methods that cannot be locked and for leaders to start. */
@Injectable()
export class LockExplorer implements OnModuleInit, OnApplicationBootstrap, OnModuleDestroy {
  private readonly candidates: Candidate[] = [];

  constructor(
    @Inject(DiscoveryService) private readonly discovery: DiscoveryService,
    @Inject(LockService) private readonly locks: LockService,
  ) {}

  onModuleInit(): void {
    const { engine } = this.locks;
    if (!engine || explored.has(engine)) return;
    explored.add(engine);

    const providers = this.discovery.getProviders();
    // Not controllers: Nest awaits what a handler returns, so nobody there expects a plain value.
    for (const [instance] of instancesOf(providers)) {
      const method = Reflect.getMetadata(SYNCHRONOUS, instance) as string | undefined;
      if (method) throw synchronous(method);
    }
    for (const [instance, wrapper] of instancesOf([...providers, ...this.discovery.getControllers()])) {
      for (const spec of leadersOf(instance)) {
        if (wrapper.isTransient || !wrapper.isDependencyTreeStatic()) {
          throw new LockUsageError(
            `@WhileLeader needs a singleton, and ${spec.method} is request-scoped or transient`,
          );
        }
        this.candidates.push(new Candidate(engine, spec, instance as never));
      }
    }
  }

  onApplicationBootstrap(): void {
    for (const candidate of this.candidates) void runOutsideLocks(() => candidate.stand());
  }

  // The first hook of a shutdown, so that another replica takes over while this one drains.
  onModuleDestroy(): void {
    for (const candidate of this.candidates) candidate.stop();
  }
}

/** Each instance once, however many tokens provide it. */
function instancesOf(wrappers: Wrapper[]): Map<object, Wrapper> {
  const instances = new Map<object, Wrapper>();
  for (const wrapper of wrappers) {
    const instance: unknown = wrapper.instance ?? (wrapper.inject ? undefined : wrapper.metatype?.prototype);
    if (typeof instance === 'object' && instance !== null) instances.set(instance, wrapper);
  }
  return instances;
}
