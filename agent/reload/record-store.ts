import { isDeepStrictEqual } from "node:util";
import type { WorkloadRecord } from "../../shared/features/reload/model/record";
import type { LedgerSection } from "../engine/ledger/section";

/**
 * Reload's section of the ledger, with the records that only memory holds. There are two sorts:
 *
 * - One that the ledger had no room for. Without it, a change made before there is room would become the baseline.
 * - One from release 0.1.0 whose pods have since been checked. An upgrade writes nothing, so that result waits for
 *   the record's next change.
 */
export class RecordStore {
  readonly #section: LedgerSection<WorkloadRecord>;
  /** `over` is what the ledger held at the time. If another agent changes that, its record wins. */
  readonly #unstored = new Map<string, { record: WorkloadRecord; over: WorkloadRecord | undefined }>();

  constructor(section: LedgerSection<WorkloadRecord>) {
    this.#section = section;
  }

  get(key: string): WorkloadRecord | undefined {
    const [stored, unstored] = [this.#section.get(key), this.#unstored.get(key)];
    return unstored && isDeepStrictEqual(unstored.over, stored) ? unstored.record : stored;
  }

  /** Throws `LedgerFullError`. `get` gives the record all the same. */
  set(key: string, record: WorkloadRecord | undefined): void {
    const stored = this.#section.get(key);
    if (record) {
      this.#unstored.set(key, { record, over: stored });
      if (stored && onlyAddsFirstChecks(record, stored)) return;
    }
    this.#section.set(key, record);
    this.#unstored.delete(key);
  }

  /** Resolves once the ledger holds what `set` gave it. */
  async flush(key: string): Promise<void> {
    if (!this.isStored(key)) await this.#section.commit(key, this.#section.get(key));
  }

  isStored(key: string): boolean {
    return this.#section.isStored(key);
  }

  whyUnavailable(key: string): ReturnType<LedgerSection<WorkloadRecord>["whyUnavailable"]> {
    return this.#section.whyUnavailable(key);
  }

  keys(): string[] {
    return this.#section.keys();
  }
}

function onlyAddsFirstChecks(record: WorkloadRecord, stored: WorkloadRecord): boolean {
  const isChecked = ({ sources }: WorkloadRecord): boolean =>
    Object.values(sources).some(({ checked }) => checked !== undefined);
  if (isChecked(stored) || !isChecked(record)) return false;
  const sources = Object.entries(record.sources).map(([key, { checked: _, ...baseline }]) => [key, baseline]);
  return isDeepStrictEqual(
    JSON.parse(JSON.stringify({ ...record, sources: Object.fromEntries(sources) })),
    stored,
  );
}
