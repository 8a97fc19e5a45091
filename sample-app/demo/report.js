import { styleText } from 'node:util';

const useColour = process.stdout.isTTY && process.stdout.hasColors();
const styled = (style, text) => (useColour ? styleText(style, text) : text);

export const tally = { passed: 0, failed: 0 };

export function heading(text) {
  console.log(`\n${styled('bold', text)}`);
}

export function say(...lines) {
  for (const line of lines) console.log(`   ${line}`);
}

export function check(holds, claim) {
  tally[holds ? 'passed' : 'failed']++;
  say(holds ? `${styled('green', '✔')} ${claim}` : styled('red', `✘ NOT TRUE: ${claim}`));
}

export const seconds = (milliseconds) => `${(milliseconds / 1000).toFixed(2)} s`;
