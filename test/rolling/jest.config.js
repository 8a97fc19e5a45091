import base from '../../jest.config.js';

export default {
  ...base,
  rootDir: '../..',
  testRegex: '/test/rolling/.+\\.spec\\.ts$',
  testPathIgnorePatterns: [],
  globalSetup: '<rootDir>/test/rolling/support/global-setup.js',
  // Each test runs two releases, and its longest file sets the pace anyway.
  maxWorkers: 2,
};
