import type { Moment, Observer, Request } from '../observer.js';
import { type UserCallbacks, outsideCalls } from '../../common/user-callbacks.js';

/** Passes each moment to every observer. They run users' code, such as span processors. */
export class Observers implements Observer {
  constructor(
    private readonly callbacks: UserCallbacks,
    readonly all: Observer[],
  ) {}

  get watchesCalls(): boolean {
    for (const observer of this.all) if (observer.watchesCalls) return true;
    return false;
  }

  on(moment: Moment): void {
    if ('request' in moment && moment.request.options.unobserved) return;
    const tell = (): void => {
      for (const observer of this.all) this.callbacks.run('An observer of locks', () => observer.on(moment));
    };
    if (moment.type === 'began') tell();
    else outsideCalls(tell);
  }

  wrap<T>(request: Request, work: () => T): () => T {
    return this.all.reduce((inner, observer) => observer.wrap?.(request, inner) ?? inner, work);
  }
}
