// Compiles the TypeScript examples of the manual against the build, and follows its relative links.
// Arguments name the pages to check; the default is all of them. Comments before a block add hidden code:
//   <!-- prelude: code -->       to that block
//   <!-- page-prelude: code -->  to every later block of the page
//   <!-- in-class: members -->   wraps that block in a class; the members are optional
import { readdirSync } from 'node:fs';
import { checkExamples } from './examples.js';
import { checkLinks } from './links.js';
import { readPage } from './page.js';

const pagesIn = (folder) =>
  readdirSync(folder)
    .filter((file) => file.endsWith('.md'))
    .map((file) => (folder === '.' ? file : `${folder}/${file}`));

const FOLDERS = ['.', 'docs', 'docs/internals', 'sample-app'];
const paths = process.argv.length > 2 ? process.argv.slice(2) : FOLDERS.flatMap(pagesIn);
const pages = paths.map((path) => ({ path, ...readPage(path) }));
const examples = pages.flatMap((page) => page.examples);
const results = [...checkExamples(examples), ...pages.map(({ path, links }) => checkLinks(path, links))];

for (const problem of results.flat()) console.error(problem);
const failed = results.filter((problems) => problems.length > 0).length;
console.log(`Checked ${examples.length} examples and the links of ${pages.length} pages.`);
console.log(`${results.length - failed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
