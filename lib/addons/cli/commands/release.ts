import { EXIT, UsageError, type Session } from '../command.js';
import { linesOf } from '../output/explanation.js';
import { canAsk, confirm, print, printJson, tell } from '../output/terminal.js';
import { shown } from '../output/words.js';

export async function release(session: Session): Promise<number> {
  if (!session.yes && !canAsk()) throw new UsageError('Without a terminal to ask at, release needs --yes');
  const released: string[] = [];
  for (const owner of await chooseOwners(session)) {
    const freed = await session.engine.operations.forceRelease(session.operand, { owner });
    if (freed) released.push(owner);
    if (!freed) tell([`${shown(owner)} no longer holds the lock.`]);
    else if (!session.json) print([`Released ${shown(owner)}.`]);
  }
  if (session.json) printJson({ released });
  return released.length > 0 ? EXIT.done : EXIT.no;
}

/** The owners that were shown and agreed to. */
async function chooseOwners({ engine, operand, owner, yes }: Session): Promise<string[]> {
  const none = (reason: string): string[] => (tell([reason]), []);
  const lock = await engine.operations.explain(operand);
  if (!lock?.holders.length) return none('The lock is not held.');
  // Beside the question, even if the answer goes to a file.
  tell([...linesOf(lock), '']);
  const owners = lock.holders.map((holder) => holder.owner).filter((each) => each === (owner ?? each));
  if (owners.length === 0) return none('That owner does not hold the lock.');
  const whom = owners.length === 1 ? shown(owners[0]) : `these ${owners.length} holders`;
  const agreed = yes || (await confirm(`Take the lock from ${whom}? The work is not stopped.`));
  return agreed ? owners : none('Nothing was released.');
}
