export interface Finding {
  /** `warn`: locks work, but more slowly, less safely or without one feature. */
  readonly status: 'ok' | 'warn' | 'fail';
  readonly detail: string;
}

export const ok = (detail: string): Finding => ({ status: 'ok', detail });
export const warn = (detail: string): Finding => ({ status: 'warn', detail });
export const fail = (detail: string): Finding => ({ status: 'fail', detail });

/** The worst of what the servers have shown, each text once. */
export function worstOf(findings: Finding[]): Finding {
  const status =
    (['fail', 'warn'] as const).find((bad) => findings.some((each) => each.status === bad)) ?? 'ok';
  const details = findings.filter((each) => each.status === status).map(({ detail }) => detail);
  return { status, detail: [...new Set(details)].join('; ') };
}
