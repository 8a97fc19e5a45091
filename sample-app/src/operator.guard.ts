import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import {
  type CanActivate,
  type ExecutionContext,
  ForbiddenException,
  Injectable,
  UnauthorizedException,
} from '@nestjs/common';
import { config } from './config.js';

const digest = (text: string) => createHash('sha256').update(text).digest();

/** Basic authentication, which a browser sends with every request of the page. A session cookie would do as well. */
@Injectable()
export class OperatorGuard implements CanActivate {
  canActivate(context: ExecutionContext): boolean {
    if (!config.operatorPassword) throw new ForbiddenException('Set OPERATOR_PASSWORD to open this page');
    const http = context.switchToHttp();
    const expected = `Basic ${Buffer.from(`operator:${config.operatorPassword}`).toString('base64')}`;
    const given = http.getRequest<IncomingMessage>().headers.authorization ?? '';
    if (timingSafeEqual(digest(given), digest(expected))) return true;
    http.getResponse<ServerResponse>().setHeader('WWW-Authenticate', 'Basic realm="Locks", charset="UTF-8"');
    throw new UnauthorizedException();
  }
}
