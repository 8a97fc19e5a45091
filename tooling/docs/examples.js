import { readFileSync } from 'node:fs';
import { posix, resolve } from 'node:path';
import ts from 'typescript';
import { sourceOf } from './example-source.js';

const { name, exports } = JSON.parse(readFileSync('package.json', 'utf8'));
const entryPoints = Object.entries(exports)
  .filter(([, target]) => target.import)
  .map(([subpath, target]) => [
    posix.join(name, subpath),
    [resolve(target.import.replace(/\.js$/, '.d.ts'))],
  ]);

/** Examples may use these modules' exports without importing them. Of two with one name, the first wins. */
const IMPLIED_MODULES = [
  ...entryPoints.map(([specifier]) => specifier),
  '@nestjs/common',
  '@nestjs/schedule',
  '@nestjs/testing',
  '@jest/globals',
];

const OPTIONS = {
  target: ts.ScriptTarget.ES2022,
  lib: ['lib.es2023.d.ts', 'lib.esnext.disposable.d.ts'],
  module: ts.ModuleKind.NodeNext,
  types: ['node'],
  strict: true,
  isolatedModules: true,
  experimentalDecorators: true,
  emitDecoratorMetadata: true,
  skipLibCheck: true,
  noEmit: true,
  paths: {
    ...Object.fromEntries(entryPoints),
    // Its export map leaves out its types.
    redlock: [resolve('tooling/docs/node_modules/redlock/dist/index.d.ts')],
  },
};

/** Compiles texts as if they were files in this folder, from which they see its packages and the root's. */
function compile(texts) {
  const names = texts.map((_, index) => resolve(`tooling/docs/example-${index}.ts`).replaceAll('\\', '/'));
  const host = ts.createCompilerHost(OPTIONS);
  host.readFile = (file) => texts[names.indexOf(file)] ?? ts.sys.readFile(file);
  const program = ts.createProgram(names, OPTIONS, host);
  return { program, files: names.map((file) => program.getSourceFile(file)) };
}

function importableNames() {
  const { program, files } = compile(IMPLIED_MODULES.map((from) => `export * from '${from}';`));
  const checker = program.getTypeChecker();
  const entries = files.flatMap((file, index) =>
    checker.getExportsOfModule(checker.getSymbolAtLocation(file)).map((symbol) => {
      const { flags } = symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
      return [symbol.name, { from: IMPLIED_MODULES[index], isType: !(flags & ts.SymbolFlags.Value) }];
    }),
  );
  return new Map(entries.toReversed());
}

/** The compiler's messages for each example, with the lines of its page. */
export function checkExamples(examples) {
  const importable = importableNames();
  const sources = examples.map((example) => sourceOf(example, importable));
  const { program, files } = compile(sources.map(({ text }) => text));
  return files.map((file, index) =>
    [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)].map((diagnostic) => {
      const { path, line } = examples[index];
      const within = file.getLineAndCharacterOfPosition(diagnostic.start).line - sources[index].offset;
      const where = within < 0 ? `${line - 1} (hidden code)` : line + within;
      return `${path}:${where}: ${ts.flattenDiagnosticMessageText(diagnostic.messageText, '\n')}`;
    }),
  );
}
