import { refOf } from "../../../../kube/objects";
import { WorkBudget } from "../../../../util/interpreter/budget";
import { EvaluationError } from "../../../../util/interpreter/errors";
import { parseJson } from "../../../../util/interpreter/json";
import type { HeldText, WatchedChange } from "../../interfaces/object-watch";
import type {
  ListenerStatus,
  SourceContext,
  SourceEvent,
  SourceListener,
} from "../../interfaces/source-type";
import { NO_VERSION, SeenObjects } from "./seen-objects";
import { applyFieldFilters, identityOf, keyOf, type Snapshot } from "./snapshot";
import type { ChangeType, ResourceSpec } from "./spec";
import { WatchedObjects } from "./watched-objects";

type Body = Pick<HeldText, "json" | "release">;

interface DueEvent {
  type: ChangeType;
  snapshot: Snapshot;
  body: Body;
  oldBody: Body | undefined;
}

/** Turns the differences between the watched objects and those that it has seen into events. */
export class ResourceListener implements SourceListener {
  readonly #context: SourceContext;
  readonly #event: SourceEvent<ResourceSpec>;
  readonly #stopped = new AbortController();
  readonly #seen: SeenObjects;
  readonly #objects: WatchedObjects;
  readonly #due: DueEvent[] = [];
  /** While it is not `following`, changes may have been missed, and the next whole list is compared with `#seen`. */
  #phase: "starting" | "interrupted" | "following" = "starting";
  #isSending = false;

  constructor(context: SourceContext, event: SourceEvent<ResourceSpec>) {
    this.#context = context;
    this.#event = event;
    this.#seen = new SeenObjects(context, event, this.#stopped.signal);
    this.#objects = new WatchedObjects(context, event, {
      isNew: (snapshot) => this.#isNew(snapshot),
      changed: (changes) => this.#onChanges(changes),
    });
  }

  async sync(): Promise<ListenerStatus> {
    const { name, plural, namespace, changeTypes, fields } = this.#event;
    if (this.#objects.overflow) this.#interrupt();
    this.#objects.reopenIfRoom();
    const { watch, overflow, keepsRuledOut } = this.#objects;
    // An empty list brings no change.
    if (watch?.hasListed && watch.isLive) this.#catchUp();
    const { whyUnstored } = this.#seen;
    const lacksOldBodies = changeTypes.includes("UPDATE") && fields.length > 0 && !keepsRuledOut;
    return {
      activity: `watching ${plural}${namespace ? ` in ${namespace}` : ""}`,
      problem: overflow ?? watch?.problem(`watch ${plural}`),
      // Nothing tells this listener when others give memory back.
      retry: overflow !== undefined,
      watchers: watch?.watcherIds(),
      details: [
        whyUnstored && `${name}: changes while the agent is down will be missed, because ${whyUnstored}`,
        lacksOldBodies &&
          `${name}: to save memory, oldBody only names an object that the field filters had ruled out`,
      ].filter((line) => typeof line === "string"),
    };
  }

  stop(): void {
    this.#stopped.abort();
    // Events that have been neither stored nor sent are found again by the next listener.
    if (this.#due.length > 0 && this.#seen.isStoredFirst) this.#due.splice(0).forEach(release);
    else if (this.#phase !== "starting") void this.#seen.store();
    this.#objects.close();
  }

  #isNew(snapshot: Snapshot): boolean {
    const { afterStart, skipSeen } = this.#event;
    const isReplay = this.#phase === "starting" && snapshot.isInitial && !(skipSeen && this.#seen.isRestored);
    return isReplay ? !afterStart : !this.#seen.objects.has(keyOf(snapshot));
  }

  #interrupt(): void {
    if (this.#phase === "following") this.#phase = "interrupted";
  }

  #onChanges(changes: readonly WatchedChange<Snapshot>[]): void {
    const { watch, overflow } = this.#objects;
    // After a kind is installed, its first objects arrive before `isServed` turns true.
    const hasObjects = changes.some(({ after }) => after);
    if (overflow || !(watch?.isServed || hasObjects)) this.#interrupt();
    if (this.#phase === "following") {
      for (const { before, after } of changes) {
        // Within a gap in the watch, an object may have been replaced by another of its name.
        if (before && before.meta.uid !== after?.meta.uid) this.#forget(before);
        if (after) this.#see(after);
      }
      void this.#send();
      return;
    }
    for (const { before } of changes)
      if (before && this.#seen.objects.get(keyOf(before)) !== before) this.#objects.release(before);
    if (hasObjects) this.#catchUp();
  }

  /** Call this only once a whole list has been read. */
  #catchUp(): void {
    const { current, overflow } = this.#objects;
    if (this.#phase === "following" || overflow) return;
    for (const [key, snapshot] of this.#seen.objects) if (!current.has(key)) this.#forget(snapshot);
    for (const snapshot of current.values()) this.#see(snapshot);
    this.#phase = "following";
    void this.#send();
  }

  #forget(snapshot: Snapshot): void {
    this.#add("DELETE", snapshot);
    this.#seen.set(keyOf(snapshot), undefined);
    this.#objects.release(snapshot);
  }

  #see(snapshot: Snapshot): void {
    const before = this.#seen.objects.get(keyOf(snapshot));
    if (this.#isNew(snapshot)) this.#add("ADD", snapshot);
    if (before && ![NO_VERSION, snapshot.meta.resourceVersion].includes(before.meta.resourceVersion))
      this.#add("UPDATE", snapshot, before);
    this.#seen.set(keyOf(snapshot), snapshot);
    if (before && before !== snapshot) this.#objects.release(before);
    if (!this.#objects.keepsEmitted) this.#objects.release(snapshot);
  }

  #add(type: ChangeType, snapshot: Snapshot, before?: Snapshot): void {
    const { name, changeTypes } = this.#event;
    if (!changeTypes.includes(type)) return;
    if (snapshot.dropReason) this.#context.note(name, `dropped: ${snapshot.dropReason}`);
    else this.#due.push({ type, snapshot, body: bodyOf(snapshot), oldBody: before && bodyOf(before) });
  }

  async #send(): Promise<void> {
    if (this.#isSending) return;
    this.#isSending = true;
    do {
      await this.#seen.awaitNextWrite();
      const batch = this.#due.splice(0);
      if (!this.#stopped.signal.aborted) await this.#seen.storeBeforeEvents();
      for (const due of batch) {
        await this.#context.awaitTurn();
        this.#emit(due);
        release(due);
      }
    } while (this.#due.length > 0 || (this.#seen.isWriteDue && !this.#stopped.signal.aborted));
    this.#isSending = false;
  }

  #emit({ type, snapshot: { meta, isFiltered }, body, oldBody }: DueEvent): void {
    const { name, group, version, plural, metadata } = this.#event;
    try {
      const dropReason = isFiltered
        ? undefined
        : applyFieldFilters(this.#event, parseJson(body.json), new WorkBudget());
      if (dropReason) return void this.#context.note(name, `dropped: ${dropReason}`);
    } catch (error) {
      const cause = error instanceof EvaluationError ? `: ${error.message}` : "";
      return void this.#context.fail(name, `field filter failed${cause}`);
    }
    const rest = JSON.stringify({
      group,
      version,
      resource: plural,
      ...(Object.keys(metadata).length > 0 && { metadata }),
    });
    const payload = `{"type":"${type}","body":${body.json},"oldBody":${oldBody?.json ?? "null"},${rest.slice(1)}`;
    void this.#context.emit(this.#event, payload, {
      about: { ...refOf(meta), version: meta.resourceVersion },
    });
  }
}

function bodyOf(snapshot: Snapshot): Body {
  return snapshot.text?.holdAgain() ?? { json: identityOf(snapshot), release: () => {} };
}

function release({ body, oldBody }: DueEvent): void {
  body.release();
  oldBody?.release();
}
