import { type DynamicModule, Inject, Module, type NestModule } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { Dashboard } from './dashboard.js';
import { type LockDashboardOptions, parseDashboardOptions } from './options.js';
import { LockService } from '../../nest/lock.service.js';
import { createRoute, type Route } from './route.js';

const ROUTE = Symbol('the result of LockDashboardModule.forRoot()');

/** Serves a live page of who holds and who waits, on Express or Fastify. */
@Module({})
export class LockDashboardModule implements NestModule {
  /** @internal */
  @Inject(ROUTE) private readonly route!: Route;
  /** @internal */
  @Inject(HttpAdapterHost) private readonly adapterHost!: HttpAdapterHost;

  static forRoot(options: LockDashboardOptions): DynamicModule {
    const settings = parseDashboardOptions(options);
    const route = createRoute(settings);
    return {
      module: LockDashboardModule,
      imports: settings.imports,
      controllers: [route.controller],
      providers: [
        // Nest 10 tells two pages apart by what it can serialise here: the path.
        { provide: ROUTE, useValue: route },
        {
          provide: Dashboard,
          inject: [LockService],
          useFactory: (locks: LockService) => new Dashboard(locks, settings.allowRelease),
        },
      ],
    };
  }

  // The one hook at which the adapter is known and the routes are not yet built.
  configure(): void {
    this.route.fitTo(this.adapterHost.httpAdapter);
  }
}
