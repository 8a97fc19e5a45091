import { examine } from '../doctor/examination.js';
import { Interrupt } from '../doctor/interrupt.js';
import { EXIT, type Session } from '../command.js';
import { causeOf } from '../output/causes.js';
import { table } from '../output/table.js';
import { print, printJson } from '../output/terminal.js';

export async function doctor(session: Session): Promise<number> {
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
}
