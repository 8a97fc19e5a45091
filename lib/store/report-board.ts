/** What a process says of itself. The store keeps it as text, in two parts, as those who wait need only one. */
export interface Posting {
  readonly holds: string;
  readonly waits: string;
  /** How long the store keeps it. */
  readonly life: number;
}

/** Times are on the store's clock, as those of the hosts differ. */
export interface Posted {
  readonly clientId: string;
  readonly at: number;
  readonly age: number;
  /** Empty if it was not asked for. */
  readonly holds: string;
  readonly waits: string;
}

export interface Receipt {
  readonly at: number;
  /** They come again with each receipt, until the process says that it has heard them. */
  readonly notices: string[];
}

export interface ProcessName {
  readonly instance: string;
  readonly pid: number;
}

/** How long a notice waits for a process that has no report yet. */
export const LIFE_OF_A_NOTICE = 3000;

/**
 * Where processes leave their reports. Nothing here is sent again, and no failure has a bearing on locks.
 * It rejects with a `StoreError`, which is `refused` only if the store will never take a report.
 */
export interface ReportBoard {
  /** Replaces the process's report, or removes it. */
  post(clientId: string, posting: Posting | undefined, heard: string[]): Promise<Receipt>;
  read(parts: 'all' | 'waits'): Promise<Posted[]>;
  notify(clientId: string, notice: string): Promise<void>;
  /** Names a process that uses this board. It sends nothing. */
  introduce(clientId: string, name: ProcessName): void;
  /** The processes that are known without a report, by client id. It never rejects. */
  processes(): Promise<ReadonlyMap<string, ProcessName>>;
}
