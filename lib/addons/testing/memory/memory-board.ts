import { fakeable } from '../../../common/clock.js';
import {
  LIFE_OF_A_NOTICE,
  type Posted,
  type Posting,
  type ProcessName,
  type Receipt,
  type ReportBoard,
} from '../../../store/report-board.js';
import { StoreError } from '../../../store/store-error.js';

const { now } = fakeable;

/** Follows the rules of `lua/report-*.lua`. */
export class MemoryBoard implements ReportBoard {
  private readonly reports = new Map<string, Posting & { at: number; until: number }>();
  private readonly notices = new Map<string, { texts: Set<string>; until: number }>();
  private readonly introduced = new Map<string, ProcessName>();

  constructor(private readonly store: { readonly available: boolean }) {}

  async post(clientId: string, posting: Posting | undefined, heard: string[]): Promise<Receipt> {
    const at = this.begin();
    if (posting) this.reports.set(clientId, { ...posting, at, until: at + posting.life });
    else this.reports.delete(clientId);
    const texts = this.notices.get(clientId)?.texts;
    for (const text of heard) texts?.delete(text);
    return { at, notices: [...(texts ?? [])] };
  }

  async read(parts: 'all' | 'waits'): Promise<Posted[]> {
    const time = this.begin();
    return Array.from(this.reports, ([clientId, { at, holds, waits }]) => ({
      clientId,
      at,
      age: Math.round(time - at),
      holds: parts === 'all' ? holds : '',
      waits,
    }));
  }

  async notify(clientId: string, notice: string): Promise<void> {
    const until = Math.max(this.begin() + LIFE_OF_A_NOTICE, this.reports.get(clientId)?.until ?? 0);
    const texts = this.notices.get(clientId)?.texts ?? new Set();
    this.notices.set(clientId, { texts: texts.add(notice), until });
  }

  introduce(clientId: string, name: ProcessName): void {
    this.introduced.set(clientId, name);
  }

  async processes(): Promise<ReadonlyMap<string, ProcessName>> {
    return this.introduced;
  }

  /** Drops what has expired, and gives the time. */
  private begin(): number {
    if (!this.store.available)
      throw new StoreError('the test has made the store unavailable', 'transient', false, undefined, true);
    const time = now();
    for (const map of [this.reports, this.notices])
      for (const [clientId, { until }] of map) if (until <= time) map.delete(clientId);
    return time;
  }
}
