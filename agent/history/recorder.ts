import { PAUSED } from "../../shared/features/common/annotations";
import type { Cause, HistoryEntry, HistoryMessage } from "../../shared/history/changes";
import { isSameObject, refOf } from "../../shared/kube/objects";
import type { Finding } from "../../shared/protocol/findings";
import type { Engine } from "../engine/engine";
import { HistoryStore } from "./store";

/** Entries are saved once no other has come for this long. */
const QUIET_MS = 1000;
/** They wait no longer than this. While entries keep coming, this is also the time from one write to the next. */
const BATCH_MS = 5000;
/** After a quiet time, this many writes may follow each other sooner. */
const BURST = 5;

/** Records what the agent did, what it held back, and pauses. It writes only after a new entry, and in batches. */
export class HistoryRecorder {
  readonly #engine: Engine;
  readonly #store: HistoryStore;
  readonly #isOn: boolean;
  /** The holds and failures that have an entry and have not ended, by finding. */
  readonly #ongoing = new Map<string, { cause: Cause; entry: Omit<HistoryEntry, "at"> }>();
  #timer: NodeJS.Timeout | undefined;
  #unsavedSince: number | undefined;
  /** When the writes so far would have ended, had they been `BATCH_MS` apart. */
  #pacedUntil = Number.NEGATIVE_INFINITY;

  constructor(engine: Engine, maxAgeMs: number) {
    this.#engine = engine;
    this.#store = new HistoryStore(engine.ledger, maxAgeMs);
    this.#isOn = maxAgeMs > 0 && !engine.settings.dryRun;
    if (!this.#isOn) return;

    engine.journal.happened.listen((cause, entry) => this.#add(cause, entry));
    engine.findings.changed.listen((id) => this.#findingChanged(id));
    engine.watches.objectChanged.listen((before, after) => {
      if (!engine.loaded || !after || Boolean(before?.paused) === after.paused) return;
      const object = refOf(after);
      const cause = { source: object, version: after.resourceVersion, keys: [PAUSED], writer: after.writer };
      this.#add(cause, { feature: "agent", action: after.paused ? "paused" : "resumed", object });
    });
    engine.ledger.replaced.listen(() => this.#store.save());
    engine.ledger.closing.listen(() => this.#save());
  }

  read(): HistoryMessage {
    return this.#store.read();
  }

  #findingChanged(id: string): void {
    const finding = this.#engine.findings.get(id);
    const before = this.#ongoing.get(id);
    const action = finding && actionFor(finding);
    const isSame = finding && before && isSameObject(before.entry.object, finding.object);
    if (isSame && before.entry.action === action && before.entry.reason === finding.reason) return;

    // A hold ends with the write that was held, which has an entry of its own.
    if (isSame && finding.state === "in-sync" && before.entry.action !== "held") {
      this.#add(before.cause, { ...before.entry, action: "recovered", reason: undefined });
    }
    // A failure is over only once the object is in sync, which may come after a time as pending.
    if (!isSame || finding.state !== "pending" || before.entry.action === "held") this.#ongoing.delete(id);
    if (!action) return;

    const { object, feature, reason, changedSources, lastAction, parent } = finding;
    const source = changedSources?.[0] ?? lastAction?.sources[0] ?? parent ?? object;
    const ongoing = {
      cause: this.#engine.journal.causeOf({ source }),
      entry: { feature, action, object, reason },
    };
    this.#ongoing.set(id, ongoing);
    // What is found at the start was recorded by the agent before this one, and a start must write nothing.
    if (this.#engine.loaded) this.#add(ongoing.cause, ongoing.entry);
  }

  #add(cause: Cause, entry: Omit<HistoryEntry, "at">): void {
    if (!this.#store.add(cause, { at: new Date().toISOString(), ...entry })) return;
    const now = performance.now();
    this.#unsavedSince ??= now;
    const allowedAt = this.#pacedUntil - (BURST - 1) * BATCH_MS;
    const dueAt = Math.max(Math.min(now + QUIET_MS, this.#unsavedSince + BATCH_MS), allowedAt);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#save(), dueAt - now).unref();
  }

  #save(): void {
    clearTimeout(this.#timer);
    this.#unsavedSince = undefined;
    this.#pacedUntil = Math.max(this.#pacedUntil, performance.now()) + BATCH_MS;
    this.#store.save();
  }
}

/** Undefined unless the finding is about a write that is held back, or about pods that a change has not reached. */
function actionFor(finding: Finding): string | undefined {
  const { state, dueWrites, heldBy, changedSources, podDifferences, lastAction } = finding;
  if (state !== "blocked" && state !== "error") return undefined;
  if (state === "blocked" && (dueWrites || heldBy)) return "held";
  return changedSources || podDifferences || lastAction?.action === "reloaded" ? "stalled" : undefined;
}
