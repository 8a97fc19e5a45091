export const EXIT = { done: 0, no: 1, usage: 2, unavailable: 3 } as const;

/** Its message never repeats an argument, as a slip can put a password in any of them. */
export class UsageError extends Error {}
