// A word of NODE_OPTIONS, which has double quotes, and backslashes only within those.
const WORD = /(?:"(?:\\.|[^"\\])*"|[^ "])+/gs;
const PRELOAD = /^(?:-r|--require|--import|--loader|--experimental[-_]loader)(=|$)/;
// Without Yarn's Plug'n'Play hooks, the thread could not find ioredis.
const NEEDED = /\.pnp\.(?:c?js|loader\.mjs)$/;

/**
 * Calls `start` while NODE_OPTIONS names no preload that a new worker can do without, such as an agent that opens a port.
 * The worker's own `env` option would not do: with it, Node refuses options that are for the whole process.
 */
export function withoutPreloads<T>(start: () => T): T {
  const { env } = process;
  const options = env.NODE_OPTIONS;
  if (!options) return start();
  env.NODE_OPTIONS = removePreloads(options);
  try {
    return start();
  } finally {
    env.NODE_OPTIONS = options;
  }
}

export function removePreloads(options: string): string {
  const words: string[] = options.match(WORD) ?? [];
  const kept: string[] = [];
  while (words.length > 0) {
    const preload = PRELOAD.exec(unquoted(words[0]!));
    const option = words.splice(0, preload && !preload[1] ? 2 : 1).join(' ');
    if (!preload || NEEDED.test(unquoted(option))) kept.push(option);
  }
  return kept.join(' ');
}

function unquoted(text: string): string {
  return text.replaceAll('"', '');
}
