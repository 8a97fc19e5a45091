// After a failover, the check-in meets the new master too, at the latest the second time.
const ROUNDS = 3;

/**
 * Finds the shards of a proxy that no key of the probe leads to. Scripts then keep meeting another master, while the
 * check-ins between them, over the same socket, keep meeting the expected one.
 */
export class HiddenShards {
  private rounds = 0;
  private metSinceCheckIn = false;
  private metBeforeCheckIn = false;

  get found(): boolean {
    return this.rounds >= ROUNDS;
  }

  onOtherMaster(): void {
    this.metSinceCheckIn = true;
  }

  beforeCheckIn(): void {
    [this.metBeforeCheckIn, this.metSinceCheckIn] = [this.metSinceCheckIn, false];
  }

  afterCheckIn(onSameMaster: boolean): void {
    if (!this.found) this.rounds = onSameMaster && this.metBeforeCheckIn ? this.rounds + 1 : 0;
  }

  /** A new socket may lead somewhere else. */
  reset(): void {
    this.rounds = 0;
  }
}
