import { MODES } from '../../../common/mode.js';
import { StoreError } from '../../../store/store-error.js';
import type { Session } from '../command.js';
import { fail, type Finding, worstOf } from './finding.js';
import type { Interrupt } from './interrupt.js';
import { permissions } from './permissions.js';
import { safeFailover } from './safe-failover.js';
import { eviction, roundTrip, scan, sharding, topology, version } from './server.js';
import { linkOf, ownKey, type Site, sitesOf } from './site.js';
import { tryFencing, tryMode, tryPubSub, WrongAnswer } from './trial.js';

type NamedFinding = Finding & { check: string };
type Check = [name: string, run: () => Finding | Promise<Finding>];

/** Runs the checks one by one. Each deletes its keys before the next starts. Rejects if Redis is away. */
export async function examine({ engine, warnings }: Session, interrupt: Interrupt): Promise<NamedFinding[]> {
  const { connection } = linkOf(engine);
  // Waits for the connection. If Redis is up but refuses the command, the checks will say why.
  await engine.store.directory
    .inspect(ownKey())
    .catch((error: StoreError) => (connection.ready && !error.outage) || Promise.reject(error));

  const sites = sitesOf(engine);
  const everywhere = (run: (site: Site) => Promise<Finding>) => async (): Promise<Finding> => {
    // Waits for every server, so that all keys are deleted before an error is thrown.
    const outcomes = await Promise.allSettled(sites.map((site) => run(site).catch(asFinding)));
    return worstOf(
      outcomes.map((outcome) => {
        if (outcome.status === 'rejected') throw outcome.reason;
        return outcome.value;
      }),
    );
  };
  const trial = (run: (site: Site) => Promise<Finding>) => () => interrupt.deferredDuring(everywhere(run));
  const findings: NamedFinding[] = [];
  const checks: Check[] = [
    ['version', everywhere(version)],
    ['topology', () => topology(connection)],
    ['sharding', () => sharding(connection)],
    ['permissions', everywhere(permissions)],
    ...MODES.map((mode): Check => [mode, trial((site) => tryMode(site, mode))]),
    ['fencing', trial(tryFencing)],
    ['pub/sub', trial((site) => tryPubSub(site, warnings, interrupt))],
    ['list', everywhere(scan)],
    ['eviction', everywhere(eviction)],
    ['safeFailover', () => safeFailover(engine, findings)],
    ['round trip', () => roundTrip(sites).catch(asFinding)],
  ];
  for (const [check, run] of checks) findings.push({ check, ...(await run()) });
  return findings;
}

function asFinding(error: unknown): Finding {
  if (error instanceof WrongAnswer || (error instanceof StoreError && !error.outage))
    return fail(error.message);
  throw error;
}
