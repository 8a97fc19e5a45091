// The worker's entry. Its name is one that no file beside an application's bundle would have by chance.
import { parentPort, workerData } from 'node:worker_threads';
import { elapsed, real } from './common/clock.js';
import type { RenewalApprovals } from './failover/renewal-approvals.js';
import { ThreadGuard } from './failover/thread-guard.js';
import { after, pause } from './store/connection/delay.js';
import type { Secrets } from './store/connection/login.js';
import { RedisStore } from './store/redis-store.js';
import { StoreError } from './store/store-error.js';
import { TimingWheel } from './watchdog/timing-wheel.js';
import type { FromWorker, Setup, ToWorker } from './watchdog/thread/messages.js';
import { fromPlain } from './watchdog/thread/plain-client.js';
import { Renewer } from './watchdog/thread/renewer.js';

const SECRETS_POLL = 5;
const SLOW_SECRETS = 100;

const setup = workerData as Setup;
elapsed.follow(setup.clock);
const tell = (message: FromWorker): void => parentPort!.postMessage(message);
// The main thread has the logger, and meets the same outages.
const silence = { log(): void {}, warn(): void {}, error(): void {} };

const settings = { ...setup.settings, credentials: undefined };
const store = new RedisStore(fromPlain(setup.client), settings, new TimingWheel(real), silence);
const renewer = new Renewer(store, setup, (slot) => tell({ type: 'vacated', slot }));
store.holder = renewer;
const connection = store.renewalConnection;
const approvals = setup.approvals as RenewalApprovals | undefined;
const guard = approvals && new ThreadGuard(store, approvals, renewer);
if (guard) store.guardBy(guard);

// A server that says nothing causes no fault of its own.
const patience = after(settings.storeTimeout, () =>
  onFault(connection.faultAt(0) ?? StoreError.timedOut(settings.storeTimeout)),
);

let { secrets } = setup;
let borrowers = 0;
/** Fresh ones if the main thread can fetch them, and else the last that it has fetched. */
store.login.borrow = async (): Promise<Secrets> => {
  const [before, askedAt] = [secrets, real.now()];
  tell({ type: 'needs-secrets' });
  borrowers++;
  while (secrets === before && !renewer.mainIsBlocked) {
    // Redis is not to blame for the time that a blocked main thread takes.
    if (real.now() - askedAt > SLOW_SECRETS) patience.refresh();
    await pause(SECRETS_POLL);
  }
  borrowers--;
  return secrets;
};

parentPort!.on('message', (message: ToWorker) => {
  if (message.type === 'page') renewer.addPage(message.page);
  else if (message.type === 'pace') renewer.setPace(message.pace);
  else if (message.type === 'urgent') renewer.renewIfDue(message.slot);
  else if (message.type === 'approvals') guard!.take(message.approvals as RenewalApprovals);
  else secrets = message.secrets;
});

function onFault({ message, fault, outage }: StoreError): void {
  if (!connection.ready) tell({ type: 'fault', message, fault, outage });
}
connection.listen({
  onReady: () => tell({ type: 'connected' }),
  // A Cluster client's own timeouts run while it waits for secrets.
  onFault: (fault) => borrowers === 0 && onFault(fault),
});
tell({ type: 'started' });
connection.open();
