/** Controls, bidi and other invisible marks, line and paragraph separators, and halves of characters. */
export const UNSEEN = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Cs}]/gu;

/** Text that cannot steer a terminal or pass for other text. The escapes are JSON's, so a JSON text keeps its value. */
export function escaped(text: string): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return text.replace(UNSEEN, (character) => character.split('').map(escape).join(''));
}
