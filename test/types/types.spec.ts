import { readdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';

const folder = fileURLToPath(new URL('cases/', import.meta.url));
const cases = readdirSync(folder);

// Against the built declarations, as users get them. A `@ts-expect-error` that meets no error is itself an error.
const program = ts.createProgram(
  cases.map((name) => folder + name),
  {
    strict: true,
    noEmit: true,
    declaration: true,
    skipLibCheck: true,
    experimentalDecorators: true,
    target: ts.ScriptTarget.ES2022,
    module: ts.ModuleKind.NodeNext,
    types: ['node'],
  },
);

test.each(cases)('%s compiles, but for the lines that must not', (name) => {
  const file = program.getSourceFile(folder + name)!;
  const errors = [
    ...program.getSyntacticDiagnostics(file),
    ...program.getSemanticDiagnostics(file),
    ...program.getDeclarationDiagnostics(file),
  ].map(({ start, messageText }) => [
    file.getLineAndCharacterOfPosition(start!).line + 1,
    ts.flattenDiagnosticMessageText(messageText, ' '),
  ]);
  // A comment `// Error: text` says that the next line has one error, with that text in it.
  const expected = file.text.split('\n').flatMap((line, at) => {
    const text = /\/\/ Error: (.+)/.exec(line)?.[1];
    return text ? [[at + 2, expect.stringContaining(text)]] : [];
  });
  expect(errors).toEqual(expected);
});
