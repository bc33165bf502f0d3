import { type ObjectRef, refKey, refOf } from "../../shared/kube/objects";
import { Emitter } from "../../shared/util/emitter";
import { entryOf } from "../../shared/util/maps";

/** Most mirrors are checked well within this, and then their findings need not change twice. */
const OVERDUE_MS = 1000;

interface Target {
  /** The sources that wait for its next check, by key. */
  sources: Set<string>;
  overdue: NodeJS.Timeout;
}

/** The mirrors that have not been reconciled since they or their source changed. */
export class UncheckedMirrors {
  /** Every mirror of this source has been checked. */
  readonly completed = new Emitter<[source: ObjectRef]>();
  /** The check of this mirror has not ended in time. */
  readonly overdue = new Emitter<[target: ObjectRef]>();
  readonly #targets = new Map<string, Target>();
  readonly #counts = new Map<string, { source: ObjectRef; targets: number }>();

  add(source: ObjectRef, target: ObjectRef): void {
    const { sources } = entryOf(this.#targets, refKey(target), () => ({
      sources: new Set<string>(),
      overdue: setTimeout(() => this.overdue.emit(refOf(target)), OVERDUE_MS).unref(),
    }));
    const key = refKey(source);
    if (sources.has(key)) return;
    sources.add(key);
    entryOf(this.#counts, key, () => ({ source: refOf(source), targets: 0 })).targets++;
  }

  countOf(source: ObjectRef): number {
    return this.#counts.get(refKey(source))?.targets ?? 0;
  }

  /** Returns the function to call when the check has ended. A change in between needs another check. */
  beginCheck(target: ObjectRef): () => void {
    const waiting = this.#targets.get(refKey(target));
    this.#targets.delete(refKey(target));
    return () => {
      clearTimeout(waiting?.overdue);
      for (const key of waiting?.sources ?? []) {
        const count = this.#counts.get(key);
        if (!count || --count.targets > 0) continue;
        this.#counts.delete(key);
        this.completed.emit(count.source);
      }
    };
  }
}
