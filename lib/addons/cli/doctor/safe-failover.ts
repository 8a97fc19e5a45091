import { messageOf } from '../../../common/errors.js';
import type { Engine } from '../../../engine.js';
import { policyFor } from '../../../failover/policy.js';
import { Rosters, Unsupported, WITHOUT_PROTECTION } from '../../../failover/roster.js';
import { rosterLocations } from '../../../failover/shards.js';
import { type Finding, ok, warn } from './finding.js';
import { linkOf } from './site.js';

/** Whether an application with no option keeps one holder through a failover here. It writes nothing. */
export async function safeFailover(engine: Engine, earlier: readonly Finding[]): Promise<Finding> {
  const { connection, layout, timeout } = linkOf(engine);
  const policy = policyFor(undefined, engine.settings.watchdogTimeout);
  const { prefix } = layout.names;
  const rosters = new Rosters(connection, {
    ...policy,
    prefix,
    process: '',
    label: '',
    storeTimeout: timeout,
  });
  const locations = rosterLocations(connection.slotOwners);
  try {
    await Promise.all(locations.map((location) => rosters.dryRun(location)));
  } catch (error) {
    return warn(
      error instanceof Unsupported
        ? `${error.message}. ${WITHOUT_PROTECTION}`
        : `unknown: ${messageOf(error)}`,
    );
  }
  // The rehearsal passes where writes are refused.
  return locations.length === 0 || earlier.some(({ status }) => status === 'fail')
    ? warn('unknown until the failed checks pass')
    : ok('one holder through a failover or restart, unless it is set to false');
}
