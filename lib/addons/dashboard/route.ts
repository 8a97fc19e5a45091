import type { IncomingMessage } from 'node:http';
import {
  Controller,
  Get,
  Inject,
  Post,
  Req,
  Res,
  SetMetadata,
  type Type,
  UseGuards,
  VERSION_NEUTRAL,
} from '@nestjs/common';
import { type AbstractHttpAdapter, HttpAdapterHost } from '@nestjs/core';
import { type Answer, Dashboard } from './dashboard.js';
import type { DashboardSettings } from './options.js';

// They replace the application's own, whose policy may want nonces, or HTTPS where there is none.
const HEADERS = {
  'Content-Security-Policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  'Cache-Control': 'no-store',
  'X-Content-Type-Options': 'nosniff',
};

export interface Route {
  readonly path: string;
  readonly controller: Type;
  fitTo(adapter: AbstractHttpAdapter): void;
}

type Request = Pick<IncomingMessage, 'url' | 'headers'> & { ip?: string };

/**
 * The page has one path, and its parts differ in the query alone. So a link such as `?asset=script` is right whatever
 * a prefix, a proxy or a trailing slash has made of that path, and no part can lie outside the guards.
 */
export function createRoute({ path, guards }: DashboardSettings): Route {
  @Controller({ path, version: VERSION_NEUTRAL })
  @UseGuards(...guards)
  @SetMetadata('swagger/apiExcludeController', [true])
  class LockDashboardController {
    constructor(
      @Inject(Dashboard) private readonly dashboard: Dashboard,
      @Inject(HttpAdapterHost) private readonly adapterHost: HttpAdapterHost,
    ) {}

    // Request and response as they are, which the application's pipes, interceptors and serializers leave alone.
    @Get()
    async show(@Req() request: Request, @Res() response: unknown): Promise<void> {
      this.send(response, await this.dashboard.show(queryOf(request)));
    }

    @Post()
    async release(@Req() request: Request, @Res() response: unknown): Promise<void> {
      this.send(response, await this.dashboard.release(queryOf(request), request.headers, request.ip));
    }

    private send(response: unknown, { status, type, body }: Answer): void {
      const { httpAdapter } = this.adapterHost;
      // An interceptor's timeout may have answered meanwhile.
      if (httpAdapter.isHeadersSent(response)) return;
      for (const [name, value] of Object.entries({ ...HEADERS, 'Content-Type': `${type}; charset=utf-8` })) {
        httpAdapter.setHeader(response, name, value);
      }
      httpAdapter.reply(response, body, status);
    }
  }

  function fitTo(adapter: AbstractHttpAdapter): void {
    // Nest drops one trailing slash from a route.
    const paths = path && mindsTrailingSlash(adapter) ? ['/', '//'] : ['/'];
    const { prototype } = LockDashboardController;
    Get(paths)(prototype, 'show', { value: prototype.show });
    Post(paths)(prototype, 'release', { value: prototype.release });
  }

  return { path, controller: LockDashboardController, fitTo };
}

/** Fastify wants a second route for the trailing slash, unless it was told to ignore it: then it refuses one. */
function mindsTrailingSlash(adapter: AbstractHttpAdapter): boolean {
  type Config = { ignoreTrailingSlash?: boolean; routerOptions?: Config };
  const config = adapter.getInstance<{ initialConfig?: Config }>().initialConfig;
  return !config?.ignoreTrailingSlash && !config?.routerOptions?.ignoreTrailingSlash;
}

// Not the application's parser, which may make arrays and objects of a key.
function queryOf({ url = '' }: Request): URLSearchParams {
  return new URLSearchParams(url.replace(/^[^?]*/, ''));
}
