import { types } from 'node:util';
import { quote } from '../../common/errors.js';
import type { LockContext } from '../call.js';

const TOPIC = 'released in a transaction';

/** Call it in the async context of whoever releases. */
export function warnIfInTransaction(
  { settings, callbacks }: LockContext,
  name: string | undefined,
  key: string,
): void {
  const { inTransaction } = settings;
  if (!inTransaction || !callbacks.once.isDue(TOPIC, name)) return;
  callbacks.run('The inTransaction option', () => {
    const answer: unknown = inTransaction();
    if (types.isPromise(answer)) {
      callbacks.once.warn(
        'async inTransaction',
        undefined,
        () => 'inTransaction gave a promise, so it finds nothing. It must answer true or false at once.',
      );
    } else if (answer) {
      callbacks.once.warn(
        TOPIC,
        name,
        () =>
          `Lock ${quote(name ?? key)} was released inside an open transaction, so its next holder may read ` +
          'the rows from before the commit. Put @LockScope() above the outermost @Transactional(), or ' +
          'locks.scope() around the transaction.',
      );
    }
    return answer;
  });
}
