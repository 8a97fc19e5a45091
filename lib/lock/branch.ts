let idsDrawn = 0;

/** Frames, scopes and branches are numbered together, so of two around a call, the higher is inside the lower. */
export const nextId = (): number => ++idsDrawn;

/** A call that was started under a lock or scope, and whether its caller waits for it. */
export class Branch {
  readonly id = nextId();
  awaited = false;
  private outer: Branch | undefined;
  private listeners: Set<() => void> | undefined = undefined;

  constructor(outer: Branch | undefined) {
    this.outer = outer?.nearestUnawaited();
  }

  /** The innermost that nobody waits for so far, from this one outwards. */
  nearestUnawaited(): Branch | undefined {
    return this.awaited ? this.outer?.nearestUnawaited() : this;
  }

  listen(onAwaited: () => void): void {
    (this.listeners ??= new Set()).add(onAwaited);
  }

  stopListening(onAwaited: () => void): void {
    this.listeners?.delete(onAwaited);
  }

  markAwaited(): void {
    if (this.awaited) return;
    this.awaited = true;
    for (const listener of this.listeners ?? []) listener();
    this.listeners = undefined;
  }

  /** The call has settled. Calls that each start the next would otherwise grow the chain for ever. */
  end(): void {
    if (!this.awaited) this.outer = undefined;
  }
}

/** Tells its branch of the first fulfilment handler. A subclass, as `await` calls no `then` on a plain promise. */
export class BranchPromise<T> extends Promise<T> {
  #branch: Branch | undefined;

  static override get [Symbol.species](): PromiseConstructor {
    return Promise;
  }

  static of<T>(source: Promise<T>, branch: Branch): Promise<T> {
    const promise = new BranchPromise<T>((resolve, reject) => void source.then(resolve, reject));
    promise.#branch = branch;
    return promise;
  }

  override then<Value = T, Caught = never>(
    onFulfilled?: ((value: T) => Value | PromiseLike<Value>) | null,
    onRejected?: ((reason: unknown) => Caught | PromiseLike<Caught>) | null,
  ): Promise<Value | Caught> {
    const next = super.then(onFulfilled, onRejected);
    if (!onFulfilled) return this.passOn(next);
    this.#branch?.markAwaited();
    return next;
  }

  override finally(onSettled?: (() => void) | null): Promise<T> {
    return this.passOn(super.then().finally(onSettled));
  }

  /** `catch` and `finally` wait for nothing, but their result may be awaited. */
  private passOn<Next>(next: Promise<Next>): Promise<Next> {
    return this.#branch ? BranchPromise.of(next, this.#branch) : next;
  }
}
