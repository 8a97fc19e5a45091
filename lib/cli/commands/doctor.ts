import { constants } from 'node:os';
import type { Command } from '../command.js';
import { examine } from '../doctor/examination.js';
import type { Finding } from '../doctor/finding.js';
import { EXIT } from '../exit.js';
import { causeOf } from '../output/causes.js';
import { table } from '../output/table.js';
import { print, printJson } from '../output/terminal.js';

export const doctor: Command = {
  name: 'doctor',
  summary: 'Tries the endpoint with locks of its own, and says what works there.',
  details:
    'Run it as the Redis user of the application. It changes no setting, and leaves no key behind.\n' +
    '"warn" means that locks work, but more slowly, less safely or without one feature.',
  no: 'A check failed.',

  async run(session) {
    const interrupt = new AbortController();
    // Also for a second one: npx passes on the Ctrl-C that the terminal has already sent.
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const)
      process.on(signal, () => interrupt.abort(128 + constants.signals[signal]));

    const checks: (Finding & { check: string })[] = [];
    for await (const { check, status, detail } of examine(session, interrupt.signal)) {
      if (interrupt.signal.aborted) return interrupt.signal.reason as number;
      checks.push({ check, status, detail: causeOf(detail, session.redis) });
    }
    const ok = checks.every(({ status }) => status !== 'fail');
    if (session.json) printJson({ ok, checks });
    else
      print(
        table(checks, {
          CHECK: (row) => row.check,
          STATUS: (row) => row.status,
          DETAIL: (row) => row.detail,
        }),
      );
    return ok ? EXIT.done : EXIT.no;
  },
};
