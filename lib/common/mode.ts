export const MODES = ['exclusive', 'fair', 'read', 'write', 'semaphore'] as const;

export type LockMode = (typeof MODES)[number];

/** Whether a hold in this mode shuts out every other. Only such holds have fencing tokens. */
export function isSole(mode: LockMode): boolean {
  return mode !== 'read' && mode !== 'semaphore';
}
