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
    skipLibCheck: true,
    experimentalDecorators: true,
    target: ts.ScriptTarget.ES2022,
    module: ts.ModuleKind.NodeNext,
    types: ['node'],
  },
);

test.each(cases)('%s compiles, but for the lines that must not', (name) => {
  const file = program.getSourceFile(folder + name)!;
  const errors = [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)].map(
    ({ start, messageText }) =>
      `line ${file.getLineAndCharacterOfPosition(start!).line + 1}: ${ts.flattenDiagnosticMessageText(messageText, ' ')}`,
  );
  expect(errors).toEqual([]);
});
