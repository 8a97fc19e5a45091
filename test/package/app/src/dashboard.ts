import { type CanActivate, type ExecutionContext, Injectable, Logger } from '@nestjs/common';
import { LockService } from 'nestjs-distributed-lock';

@Injectable()
export class OperatorGuard implements CanActivate {
  constructor(private readonly locks: LockService) {}

  canActivate(context: ExecutionContext): boolean {
    return context.switchToHttp().getRequest().headers.authorization === this.locks.clientId;
  }
}

/** Asks what the page would ask. */
export async function visitDashboard(url: string, locks: LockService) {
  const headers = {
    connection: 'close',
    authorization: locks.clientId,
    'x-lock-dashboard': 'proof',
    'sec-fetch-site': 'same-origin',
  };
  const ask = (path: string, method = 'GET') => fetch(url + path, { method, headers });
  const json = async (path: string, method?: string) => JSON.parse(await (await ask(path, method)).text());

  await (await locks.acquire('wallet:d')).detach('1m');
  const [{ holders }] = (await json('/locks?read=keys&key=wallet:d')).locks;
  const release = `?key=wallet:d&owner=${holders[0].owner}`;
  // The warning about a release would go to stdout, which is for the result.
  Logger.overrideLogger(['error']);
  const seen = {
    stranger: (await fetch(`${url}/locks`, { headers: { connection: 'close' } })).status,
    page: (await ask('/locks/')).status,
    hasLicence: /Preact[^]+MIT License/.test(await (await ask('/locks?asset=script')).text()),
    found: (await json('/locks?read=search&text=:d')).keys,
    readOnly: (await ask(`/read-only${release}`, 'POST')).status,
    released: (await json(`/locks${release}`, 'POST')).released,
  };
  Logger.overrideLogger(['error', 'warn']);
  return seen;
}
