// What an application of each Nest generation typically has. Versions float, as they do for a new user.
const nest = (major) =>
  ['common', 'core', 'platform-express', 'testing'].map((name) => `@nestjs/${name}@${major}`);

const COMMON = ['rxjs@7', '@types/node@20', 'ts-jest@29'];
const TELEMETRY = ['@opentelemetry/api@1', '@opentelemetry/sdk-trace-base@2'];

export const STACKS = [
  {
    name: 'Nest 10',
    packages: [
      ...nest(10),
      ...COMMON,
      ...['ioredis@5', 'reflect-metadata@0.1', 'typescript@5', 'jest@29', '@types/jest@29'],
    ],
    optionalPeers: ['@nestjs/terminus@11', ...TELEMETRY],
    // This resolution ignores export maps.
    commonJsOptions: { module: 'CommonJS', moduleResolution: 'Node10' },
    jestFormats: ['commonjs'],
  },
  {
    name: 'Nest 11',
    packages: [
      ...nest(11),
      ...COMMON,
      ...['ioredis@5', 'reflect-metadata@0.2', 'typescript@5', 'jest@30', '@types/jest@30'],
    ],
    optionalPeers: ['@nestjs/terminus@11', ...TELEMETRY],
    jestFormats: ['commonjs', 'module'],
  },
  {
    name: 'Nest 12',
    packages: [
      ...nest(12),
      ...COMMON,
      ...['ioredis@6', 'reflect-metadata@0.2', 'typescript@6', 'jest@30', '@types/jest@30'],
    ],
    optionalPeers: ['@nestjs/terminus@12', ...TELEMETRY],
    // Nest 12 is ESM only, so jest's CommonJS mode cannot load Nest itself.
    jestFormats: ['module'],
  },
];
