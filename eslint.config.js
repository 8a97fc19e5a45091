import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';

// Between these, imports point down. The files at the top of lib/ wire the folders below nest/ together.
const layers = ['addons', 'nest', 'reports', 'lock', 'failover', 'watchdog', 'store', 'common'];
const wiring = '(engine|redis-engine|settings)\\.js';

const layerRules = layers.map((layer, depth) => {
  const belowNest = depth > layers.indexOf('nest');
  const above = [...layers.slice(0, depth).map((name) => `${name}/`), ...(belowNest ? [wiring] : [])];
  const patterns = [
    {
      regex: `^(\\.\\./)+(${[...above, 'index\\.js'].join('|')})`,
      message: `Imports point down: ${layers.join(' > ')}.`,
    },
    ...(belowNest ? [{ regex: '^@nestjs/', message: 'Only lib/nest and lib/addons know Nest.' }] : []),
  ];
  return { files: [`lib/${layer}/**`], rules: { 'no-restricted-imports': ['error', { patterns }] } };
});

export default defineConfig(
  { ignores: ['**/dist/', '**/.cache/', '**/target/', '**/*.generated.ts'] },
  js.configs.recommended,
  ts.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['lib/**/*.{ts,tsx}'],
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
