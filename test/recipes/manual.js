// Makes modules of the manual's own code blocks, so that what runs is what readers copy.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import ts from 'typescript';

const IMPLIED = `
import { AsyncLocalStorage } from 'node:async_hooks';
import { Transactional, TransactionHost } from '@nestjs-cls/transactional';
import { BadRequestException, Body, Controller, Headers, Injectable, Param, Patch, Post } from '@nestjs/common';
import { currentLock, currentScope, DistributedLock, DistributedLockModule, LockLostError, LockScope, LockService } from '../../../dist/esm/index.js';
`;
const DATA_SOURCE = `import { DataSource } from 'typeorm';\n`;
const OUT = new URL('dist/', import.meta.url);

/** The first example under a heading of the second or third level. */
function example(page, heading) {
  const text = readFileSync(new URL(`../../docs/${page}.md`, import.meta.url), 'utf8');
  const code = text
    .split(`## ${heading}\n`)[1]
    ?.split('\n## ')[0]
    .match(/```ts\n(.*?)```/s)?.[1];
  if (!code) throw new Error(`docs/${page}.md has no example under "${heading}".`);
  return code;
}

export function buildRecipes() {
  // The app keeps track of its runner, for `inTransaction`.
  const byHand = example('recipes', 'A transaction opened by hand').replace(
    /createQueryRunner\(\);/,
    '$& runners.enterWith(runner);',
  );
  const scoped = `${DATA_SOURCE}import { runners } from './locking.js';\nimport { Wallets } from './wallets.js';\n${byHand}`;
  const modules = {
    wallets: example('guide', 'Transactions'),
    transactional: example('api', 'Transactions'),
    webhooks: `${DATA_SOURCE}import { syncAccount as fulfilOrder } from '../app/sync-account.js';\n${example('recipes', 'Duplicate webhooks')}`,
    transfers: `import { PrismaService } from '../app/services.js';\n${example('recipes', 'A transfer on Prisma')}`,
    prices: `import { fetchPrice, Redis } from '../app/services.js';\n${example('recipes', 'A cache fill')}`,
    renderer: `import { renderPdf } from '../app/services.js';\n${example('recipes', 'A limit by tenant')}`,
    scoped,
    unscoped: scoped.replace(/^.*(@LockScope|currentScope).*$/gm, ''),
    locking: example('api', 'Finding a missing scope'),
    worker: `import { syncAccount } from '../app/sync-account.js';\n${example('recipes', 'A BullMQ job')}`,
    exports: `import { runExport } from '../app/records.js';\n${example('recipes', 'From a route to a job')}`,
    records: `import { save } from '../app/records.js';\n${example('recipes', 'One edit over several requests')}`,
    fenced: `export async function write({ db, locks, id, newBalance }) {\n${example('guarantees', 'Fencing tokens')}}`,
  };
  const compilerOptions = {
    target: 'ES2022',
    module: 'ESNext',
    experimentalDecorators: true,
    emitDecoratorMetadata: true,
  };
  mkdirSync(OUT, { recursive: true });
  for (const [name, code] of Object.entries(modules)) {
    const { outputText } = ts.transpileModule(IMPLIED + code, { compilerOptions });
    writeFileSync(new URL(`${name}.js`, OUT), outputText);
  }
}
