import type { Moment, Observer, Request } from '../observer.js';
import { type Foreign, outsideCalls } from '../../common/foreign.js';

/** Passes each moment to every observer. They run users' code, such as span processors. */
export class Observers implements Observer {
  constructor(
    private readonly foreign: Foreign,
    readonly all: Observer[],
  ) {}

  get watchesCalls(): boolean {
    for (const observer of this.all) if (observer.watchesCalls) return true;
    return false;
  }

  on(moment: Moment): void {
    if ('request' in moment && moment.request.options.unobserved) return;
    const tell = (): void => {
      for (const observer of this.all) this.foreign.run('An observer of locks', () => observer.on(moment));
    };
    if (moment.type === 'began') tell();
    else outsideCalls(tell);
  }

  wrap<T>(request: Request, work: () => T): () => T {
    return this.all.reduce((inner, observer) => observer.wrap?.(request, inner) ?? inner, work);
  }
}
