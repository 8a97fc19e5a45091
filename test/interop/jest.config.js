import base from '../../jest.config.js';

export default {
  ...base,
  rootDir: '../..',
  testRegex: '/test/interop/.+\\.spec\\.ts$',
  testPathIgnorePatterns: [],
  globalSetup: '<rootDir>/test/interop/support/global-setup.js',
  // Each file runs a JVM and up to three servers, and some tests watch the clock.
  maxWorkers: 1,
};
