import ts from 'typescript';

const parse = (code) => ts.createSourceFile('example.ts', code, ts.ScriptTarget.Latest, true);

function boundNames(name) {
  if (!name) return [];
  return name.elements ? name.elements.flatMap((element) => boundNames(element.name)) : [name.text];
}

function declaredBy(statement) {
  if (ts.isVariableStatement(statement)) {
    return statement.declarationList.declarations.flatMap(({ name }) => boundNames(name));
  }
  if (!ts.isImportDeclaration(statement)) return boundNames(statement.name);
  const { name, namedBindings } = statement.importClause ?? {};
  return [...boundNames(name), ...boundNames(namedBindings?.name ?? namedBindings)];
}

const wordsIn = (code) => new Set(code.match(/[\w$]+/g));

/**
 * Makes a whole module of an example. `importable` maps a name to the `{ from, isType }` that it may be left to mean.
 * `offset` is the number of lines that were put before the example's own.
 */
export function sourceOf({ code, preludes, classMembers }, importable) {
  const inClass = classMembers !== undefined;
  const opening = inClass ? `class EnclosingClass {\n${classMembers}` : '';
  const closing = inClass ? '}' : '';
  const { statements } = parse(opening + code + closing);
  const declared = new Set(statements.flatMap(declaredBy));

  // The nearest declaration of a name wins.
  const hidden = [];
  for (const prelude of preludes.toReversed()) {
    const kept = parse(prelude).statements.filter(
      (each) => !declaredBy(each).some((name) => declared.has(name)),
    );
    for (const name of kept.flatMap(declaredBy)) declared.add(name);
    hidden.unshift(...kept.map((statement) => statement.getText()));
  }

  // Readers will copy an import that the example shows, so it must be complete.
  const shown = statements.filter(ts.isImportDeclaration).map(({ moduleSpecifier }) => moduleSpecifier.text);
  const hiddenWords = wordsIn([...hidden, opening].join('\n'));
  const imports = [...hiddenWords, ...wordsIn(code)]
    .filter((name) => importable.has(name) && !declared.has(name))
    .map((name) => ({ name, ...importable.get(name) }))
    .filter(({ name, from }) => hiddenWords.has(name) || !shown.includes(from))
    .map(({ name, from, isType }) => `import ${isType ? 'type ' : ''}{ ${name} } from '${from}';`);

  const head = `${[...new Set(imports), ...hidden, opening].join('\n')}\n`;
  return { text: `${head}${code}${closing}\nexport {};\n`, offset: head.split('\n').length - 1 };
}
