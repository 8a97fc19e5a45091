export default {
  roots: ['<rootDir>/test', '<rootDir>/lib'],
  testRegex: '\\.spec\\.ts$',
  // These need Java, twemproxy, PostgreSQL, the git history or the network, and have commands of their own.
  testPathIgnorePatterns: [
    '/test/interop/',
    '/test/package/',
    '/test/recipes/',
    '/test/rolling/',
    '/test/transports/',
    '/test/twemproxy/',
  ],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['ts-jest', { useESM: true, tsconfig: 'test/tsconfig.json' }] },
  moduleNameMapper: {
    // A worker thread runs the build, as jest does not compile for it.
    '^\\./location\\.js$': '<rootDir>/test/support/thread-location.ts',
    '^(\\.{1,2}/.*)\\.js$': '$1',
    ...(process.env.IOREDIS === '5' && { '^ioredis$': 'ioredis5' }),
  },
  globalSetup: '<rootDir>/tooling/redis/global-setup.js',
  testTimeout: 60_000,
  // The suites wait for more than half of their time, so four fit on two cores.
  maxWorkers: 4,
  // Each file leaves its AsyncLocalStorage in the worker, and on Node 20 every later promise pays for all of them.
  workerIdleMemoryLimit: '200MB',
};
