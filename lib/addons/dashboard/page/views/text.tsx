import type { VNode } from 'preact';
import { escaped, UNSEEN } from '../../../../common/escaped.js';

// The joiners stay, as Persian and emoji are written with them.
const HIDDEN = `(?![\\u200c\\u200d])${UNSEEN.source}`;
// Any but a single plain space between words.
const ODD_SPACE = '(?! )\\p{Zs}|^ | $| (?= )|(?<= ) ';
const SHOWN_ESCAPED = new RegExp(`(${HIDDEN}|${ODD_SPACE})`, 'gu');
const LONGEST_WHOLE = 80;

function escapeOf(character: string): string {
  if (character === ' ') return '␣';
  if (/\p{Zs}/u.test(character)) return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return escaped(JSON.stringify(character).slice(1, -1));
}

export function visible(text: string): string {
  return text.replace(SHOWN_ESCAPED, escapeOf);
}

export const sentence = (text: string): string => String(text).replace(/\.?$/, '.');

/** Users' text, which cannot pass for other text or disturb what is around it. */
export function Verbatim({ text }: { text: string }): VNode {
  const pieces = text.split(SHOWN_ESCAPED);
  return (
    <bdi>{pieces.map((piece, at) => (at % 2 ? <span class="escape">{escapeOf(piece)}</span> : piece))}</bdi>
  );
}

/** Leaves out the middle, as keys mostly differ at their ends. */
export function shortened(text: string, most = LONGEST_WHOLE): string {
  const characters = [...text];
  if (characters.length <= most) return text;
  const head = Math.floor(most / 3);
  return `${characters.slice(0, head).join('')}…${characters.slice(head + 1 - most).join('')}`;
}

/** A key can have 4 KB. A checksum tells apart those that differ only in what is left out. */
export function Shortened({ text }: { text: string }): VNode {
  const short = shortened(text);
  if (short === text) return <Verbatim text={text} />;
  return (
    <span class="shortened">
      <Verbatim text={short} />
      <span class="tag" title="A checksum of the whole key">
        #{checksumOf(text)}
      </span>
    </span>
  );
}

/** FNV-1a. */
function checksumOf(text: string): string {
  const sum = [...text].reduce(
    (hash, each) => Math.imul(hash ^ each.codePointAt(0)!, 0x01000193),
    0x811c9dc5,
  );
  return (sum >>> 0).toString(16).padStart(8, '0');
}
