import { Catch, type ExceptionFilter, Inject, Injectable, type Type } from '@nestjs/common';
import { MetadataScanner, ModulesContainer } from '@nestjs/core';
import { LockError } from '../../common/errors.js';
import { addLastFilter, isEventHandler, isGateway } from '../nest-internals.js';
import { GatewayFilter } from './gateway.filter.js';

const fromEvents = new WeakSet<LockError>();

/** Whether the error came out of an `@EventPattern` handler, which has no client to answer. */
export function isFromEvent(error: LockError): boolean {
  return fromEvents.has(error);
}

class MatchesNothing {
  static [Symbol.hasInstance](error: unknown): boolean {
    if (error instanceof LockError) fromEvents.add(error);
    return false;
  }
}

/**
 * Nest does not tell a global filter whether a message or an event failed. So each event handler gets this filter,
 * which records the error when Nest tests it with `instanceof`, and never matches. A filter that matched would shadow
 * the application's filters, and an interceptor would change when a transport considers the handler done.
 */
@Catch(MatchesNothing as Type)
class EventMarker implements ExceptionFilter {
  catch(): void {}
}

const gatewayFilter = new GatewayFilter();
const eventMarker = new EventMarker();

/** Adds filters to gateways and event handlers. It works in the constructor, as Nest binds handlers before any hook. */
@Injectable()
export class LocalFilters {
  constructor(@Inject(ModulesContainer) modules: ModulesContainer) {
    const scanner = new MetadataScanner();
    for (const { providers, controllers } of modules.values()) {
      for (const { metatype } of providers.values()) {
        if (typeof metatype === 'function' && isGateway(metatype)) addLastFilter(metatype, gatewayFilter);
      }
      for (const { metatype } of controllers.values()) {
        const prototype = (metatype?.prototype ?? null) as Record<string, object>;
        for (const name of scanner.getAllMethodNames(prototype)) {
          const handler = prototype[name]!;
          if (isEventHandler(handler)) addLastFilter(handler, eventMarker);
        }
      }
    }
  }
}
