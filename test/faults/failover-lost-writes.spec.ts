// One failover for each topology, which loses every kind of write in every mode.
import { Test, type TestingModule } from '@nestjs/testing';
import { DistributedLockModule, LockService } from '../../lib/index.js';
import { recordingLogger } from '../support/apps.js';
import { gate, sleep } from '../support/async.js';
import { clusterFailover, type Failover, sentinelFailover, swappedServer } from '../support/failovers.js';
import { describeWithBinary, untilAvailable } from '../support/faults.js';
import {
  type Check,
  LEASE,
  loseGrant,
  LOST_WRITES,
  type LostWrite,
  VARIANTS,
} from '../support/lost-writes.js';

const PATIENCE = 20_000;
const never = () => null;

// Settings of a passed client that would hide a failover if the library's copy kept them.
const CARELESS_NODE = {
  retryStrategy: never,
  enableOfflineQueue: false,
  autoResendUnfulfilledCommands: false,
  maxRetriesPerRequest: null,
  reconnectOnError: () => 2,
};
const CARELESS_SENTINEL = {
  ...CARELESS_NODE,
  failoverDetector: false,
  role: 'slave',
  sentinelRetryStrategy: never,
  sentinelReconnectStrategy: never,
  sentinelMaxConnections: 0,
};
const CARELESS_CLUSTER = {
  redisOptions: CARELESS_NODE,
  clusterRetryStrategy: never,
  clusterNodeRetryStrategy: () => 100,
  scaleReads: 'slave',
  maxRedirections: 0,
  retryDelayOnMoved: 600_000,
  slotsRefreshTimeout: 600_000,
};

describeWithBinary.each([
  ['a Sentinel failover', true, sentinelFailover, CARELESS_SENTINEL],
  ['a swap of the server behind one address', true, swappedServer, CARELESS_NODE],
  ['a swap of the server behind one address', false, swappedServer, CARELESS_NODE],
  ['a takeover in a Cluster', true, () => clusterFailover('takeover'), CARELESS_CLUSTER],
  ['a takeover in a Cluster', false, () => clusterFailover('takeover'), CARELESS_CLUSTER],
  ["a Cluster's master stood still", true, () => clusterFailover('pause'), CARELESS_CLUSTER],
])('after %s, with the protection: %s', (_, protects, startFailover: () => Promise<Failover>, careless) => {
  let failover: Failover;
  let witness: LockService;
  let deadline: number;
  const apps: TestingModule[] = [];
  const checks = new Map<LostWrite, Check[]>();
  const withCarelessClient: LostWrite = {
    name: 'a lost grant is told, whatever the settings of a passed client',
    get settings() {
      return { redis: failover.client(careless) };
    },
    play: loseGrant,
  };
  const writes = [...LOST_WRITES, withCarelessClient];

  // Unlike startLocks(), these outlive a test.
  async function start(settings = {}) {
    const safeFailover = protects ? undefined : false;
    const options = {
      redis: failover.redis,
      watchdogTimeout: LEASE,
      shutdownTimeout: 0,
      safeFailover,
      ...settings,
    };
    const app = await Test.createTestingModule({ imports: [DistributedLockModule.forRoot(options)] })
      .setLogger(recordingLogger())
      .compile();
    apps.push(await app.init());
    await untilAvailable(app.get(LockService));
    return app.get(LockService);
  }

  /** Cuts the link once, when all the players have asked for it. */
  function cutAfter(players: number) {
    const allAsked = gate();
    const done = allAsked.opened.then(failover.cut);
    return () => {
      if (--players === 0) allAsked.open();
      return done;
    };
  }

  beforeAll(async () => {
    failover = await startFailover();
    // An application each, so that none learns of the failover through another's calls.
    const services = await Promise.all(writes.map(({ settings }) => start(settings)));
    const cut = cutAfter(writes.length * VARIANTS.length);
    await Promise.all(
      writes.map(async (write, index) => {
        const plays = VARIANTS.map(({ label, hold, rival }) =>
          write.play({ locks: services[index]!, key: failover.key(label), hold, rival, protects, cut }),
        );
        checks.set(write, await Promise.all(plays));
      }),
    );
    await failover.promote();
    witness = await start();
    deadline = performance.now() + PATIENCE;
  }, 120_000);

  afterAll(async () => {
    await Promise.all(apps.map((app) => app.close()));
    await failover.stop();
  });

  /** Why each variant fails its check, if it does. */
  async function faultsOf(write: LostWrite) {
    const outcomes = await Promise.allSettled(checks.get(write)!.map((check) => check(witness)));
    return outcomes.flatMap((outcome, index) =>
      outcome.status === 'rejected' ? [`${VARIANTS[index]!.label}: ${outcome.reason.message}`] : [],
    );
  }

  for (const write of writes) {
    it(write.name, async () => {
      while ((await faultsOf(write)).length > 0 && performance.now() < deadline) await sleep(100);
      expect(await faultsOf(write)).toEqual([]);
    });
  }
});
