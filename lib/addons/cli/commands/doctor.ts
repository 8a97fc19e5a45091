import type { Command } from '../command.js';
import { examine } from '../doctor/examination.js';
import { Interrupt } from '../doctor/interrupt.js';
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
    const findings = await examine(session, new Interrupt());
    const checks = findings.map((finding) => ({
      ...finding,
      detail: causeOf(finding.detail, session.redis),
    }));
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
