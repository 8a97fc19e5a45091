// Bundles the live page with its view library, and embeds the result.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { buildSync } from 'esbuild';
import { unlessUpToDate } from './up-to-date.js';

const INPUTS = [
  'lib/addons/dashboard/page',
  'lib/addons/dashboard/protocol.ts',
  'lib/common/escaped.ts',
  'lib/reports/format.ts',
  'package-lock.json',
  'tooling/build-page.js',
];
const OUTPUT = 'lib/addons/dashboard/bundle';

const read = (path) => readFileSync(path, 'utf8');

function bundle(entry, options) {
  const common = { bundle: true, minify: true, write: false, target: 'es2022', logLevel: 'warning' };
  return buildSync({ entryPoints: [entry], ...common, ...options }).outputFiles[0].text;
}

function embed() {
  const licence = `/*! Includes Preact.\n\n${read('node_modules/preact/LICENSE')}*/`;
  const assets = {
    page: { type: 'text/html', body: read('lib/addons/dashboard/page/index.html') },
    script: {
      type: 'text/javascript',
      body: bundle('lib/addons/dashboard/page/main.tsx', { banner: { js: licence } }),
    },
    style: { type: 'text/css', body: bundle('lib/addons/dashboard/page/styles/index.css') },
    icon: { type: 'image/svg+xml', body: read('lib/addons/dashboard/page/icon.svg') },
  };
  mkdirSync(OUTPUT, { recursive: true });
  writeFileSync(
    `${OUTPUT}/assets.generated.ts`,
    `// Generated from page/ by tooling/build-page.js.\nexport const ASSETS = new Map(${JSON.stringify(Object.entries(assets), null, 2)});\n`,
  );
}

export const buildPage = () => unlessUpToDate(`${OUTPUT}/.inputs`, INPUTS, embed);
