import { readFileSync } from 'node:fs';
import GithubSlugger from 'github-slugger';
import MarkdownIt from 'markdown-it';

const DIRECTIVE = /<!--\s*(page-prelude|prelude|in-class)(?::([\s\S]*?))?\s*-->/g;
const HTML_LINK = /\b(?:href|src|srcset)="([^"]+)"/g;
const HTML_ANCHOR = /\b(?:id|name)="([^"]+)"/g;

const markdown = new MarkdownIt({ html: true });
const captures = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);

/** A page's examples, links and anchors. Lines count from 1. */
export function readPage(path) {
  const tokens = markdown.parse(readFileSync(path, 'utf8'), {});
  return { examples: examplesIn(tokens, path), links: linksIn(tokens), anchors: anchorsIn(tokens) };
}

function examplesIn(tokens, path) {
  const examples = [];
  const pagePreludes = [];
  let hidden = {};
  for (const { type, info, content, map } of tokens) {
    if (type === 'html_block') {
      for (const [, name, code = ''] of content.matchAll(DIRECTIVE)) {
        if (name === 'page-prelude') pagePreludes.push(code);
        else hidden[name] = `${hidden[name] ?? ''}${code}\n`;
      }
    } else if (type === 'fence') {
      if (/^(ts|typescript)\b/.test(info.trim())) {
        examples.push({
          path,
          line: map[0] + 2,
          code: content,
          preludes: [...pagePreludes, hidden.prelude ?? ''],
          classMembers: hidden['in-class'],
        });
      }
      hidden = {};
    }
  }
  return examples;
}

function linksIn(tokens) {
  let line = 1;
  return tokens.flatMap((block) => {
    // Table cells have no position of their own.
    if (block.map) line = block.map[0] + 1;
    return [block, ...(block.children ?? [])].flatMap(targetsOf).map((target) => ({ target, line }));
  });
}

function targetsOf(token) {
  if (token.type === 'link_open') return [token.attrGet('href')];
  if (token.type === 'image') return [token.attrGet('src')];
  return token.type.startsWith('html_') ? captures(token.content, HTML_LINK) : [];
}

function anchorsIn(tokens) {
  const slugger = new GithubSlugger();
  const textOf = ({ children }) =>
    children.map(({ type, content }) => (type === 'html_inline' ? '' : content)).join('');
  const headings = tokens.filter((_, index) => tokens[index - 1]?.type === 'heading_open');
  const html = tokens
    .flatMap((block) => [block, ...(block.children ?? [])])
    .filter(({ type }) => type.startsWith('html_'));
  return [
    ...headings.map((heading) => slugger.slug(textOf(heading))),
    ...html.flatMap(({ content }) => captures(content, HTML_ANCHOR)),
  ];
}
