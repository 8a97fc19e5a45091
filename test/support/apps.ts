import { Test } from '@nestjs/testing';
import { DEFAULT_TIMES } from '../../lib/failover/policy.js';
import { DistributedLockModule, type DistributedLockModuleOptions, LockService } from '../../lib/index.js';

// A new server's first pause would cost nearly every test 2 s, so it counts as an old one. See `withRealUptimes`.
const { leastUptime } = DEFAULT_TIMES;
DEFAULT_TIMES.leastUptime = -1000;

/** For the specs of failovers and pauses: a server that has just started counts as such. */
export function withRealUptimes() {
  beforeAll(() => void (DEFAULT_TIMES.leastUptime = leastUptime));
  afterAll(() => void (DEFAULT_TIMES.leastUptime = -1000));
}

const running: { close(): Promise<void> }[] = [];

/** Closes `app` when the test ends. */
export function closeAfterTest<T extends { close(): Promise<void> }>(app: T): T {
  running.push(app);
  return app;
}

afterEach(async () => {
  await Promise.all(running.splice(0).map((app) => app.close()));
});

/** A logger that keeps its lines, as `level: text`. */
export function recordingLogger() {
  const lines: string[] = [];
  const at = (level: string) => (message: unknown) => void lines.push(`${level}: ${message}`);
  return { lines, log: at('log'), warn: at('warn'), error: at('error') };
}

/** One replica: a Nest application with nothing in it but the module. Nest has one logger per process. */
export async function startReplicaApp(options: DistributedLockModuleOptions, logger = recordingLogger()) {
  const app = await Test.createTestingModule({
    imports: [DistributedLockModule.forRoot({ shutdownTimeout: 0, ...options })],
  })
    .setLogger(logger)
    .compile();
  await closeAfterTest(app).init();
  return { app, locks: app.get(LockService), logs: logger.lines };
}

export async function startLocks(options: DistributedLockModuleOptions) {
  return (await startReplicaApp(options)).locks;
}
