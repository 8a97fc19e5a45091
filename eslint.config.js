import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';

// Imports point down this list, never up.
const layers = [
  'nest',
  'cli',
  'engine',
  'reports',
  'deadlocks',
  'thread',
  'observers',
  'failover',
  'streams',
  'outages',
  'tickets',
  'scopes',
  'calls',
  'waiting',
  'holding',
  'watchdog',
  'store',
  'common',
];
const entryPoints = ['cli', 'testing', 'health', 'telemetry', 'dashboard'];

const layerRules = layers.map((layer, depth) => ({
  files: [`lib/${layer}/**`],
  rules: {
    'no-restricted-imports': [
      'error',
      {
        patterns: [
          {
            regex: `^(\\.\\./)+((${[...layers.slice(0, depth), ...entryPoints].join('|')})/|index\\.js)`,
            message: `Imports point down: ${layers.join(' > ')}.`,
          },
          ...(layer === 'nest' ? [] : [{ regex: '^@nestjs/', message: 'Only lib/nest knows Nest.' }]),
        ],
      },
    ],
  },
}));

export default defineConfig(
  { ignores: ['**/dist/', '**/.cache/', '**/target/', '**/*.generated.ts'] },
  js.configs.recommended,
  ts.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['lib/**/*.ts', 'page/**/*.{ts,tsx}'],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/explicit-module-boundary-types': 'error',
    },
  },
  {
    files: ['test/**'],
    languageOptions: { globals: globals.jest },
    rules: {
      '@typescript-eslint/no-explicit-any': 'off',
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_', varsIgnorePattern: '^_' }],
    },
  },
  layerRules,
);
