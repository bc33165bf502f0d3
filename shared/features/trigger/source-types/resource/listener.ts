import { type KubeObject, type ObjectSummary, refOf } from "../../../../kube/objects";
import { WorkBudget } from "../../../../util/interpreter/budget";
import { EvaluationError } from "../../../../util/interpreter/errors";
import { parseJson, textOf } from "../../../../util/interpreter/json";
import { formatSize, MIB } from "../../../../util/interpreter/limits";
import { LEDGER_SECRET_TYPE } from "../../../common/annotations";
import type { Condition } from "../../../common/report";
import type { ObjectWatch, WatchedChange } from "../../interfaces/object-watch";
import type {
  ListenerStatus,
  SourceContext,
  SourceEvent,
  SourceListener,
} from "../../interfaces/source-type";
import { readPath } from "../../language/read-path";
import type { ChangeType, ResourceSpec } from "./spec";

interface CachedObject {
  uid: string;
  size: number;
  /** The whole object. It is emptied once no later event can need it. */
  json: string;
}

const MAX_BYTES = 32 * MIB;

/** Turns a watch, made as the EventSource's own account, into events. */
export class ResourceListener implements SourceListener {
  readonly #context: SourceContext;
  readonly #event: SourceEvent<ResourceSpec>;
  readonly #watch: ObjectWatch<CachedObject>;
  readonly #keepsObjects: boolean;
  #changes: WatchedChange<CachedObject>[] = [];
  /** By UID, the objects whose kind stopped being served. They must not count as new when it is served again. */
  readonly #unserved = new Map<string, WatchedChange<CachedObject>>();
  /** The size of the objects in the cache, and of those in a list that is still being read. */
  #bytes = { kept: 0, listed: 0, epoch: 0 };
  #state: "open" | "stopped" | "overflowed" = "open";

  constructor(context: SourceContext, event: SourceEvent<ResourceSpec>) {
    const { group, version, plural, namespace, labelSelector, changeTypes } = event;
    this.#context = context;
    this.#event = event;
    this.#keepsObjects = changeTypes.some((type) => type !== "ADD");
    this.#watch = context.watch({
      type: { apiVersion: group ? `${group}/${version}` : version, plural },
      scope: namespace ? [namespace] : "cluster",
      labelSelector,

      project: (object, meta) => this.#project(object, meta),
    });
    this.#watch.onChange((change) => {
      if (this.#changes.push(change) === 1) queueMicrotask(() => this.#flush());
    });
  }

  async sync(): Promise<ListenerStatus> {
    const { plural, namespace } = this.#event;
    return {
      activity: `watching ${plural}${namespace ? ` in ${namespace}` : ""}`,
      problem: this.#problem(),
      watchers: this.#state === "open" ? this.#watch.watcherIds() : [],
    };
  }

  stop(): void {
    this.#close("stopped");
  }

  #close(state: "stopped" | "overflowed"): void {
    if (this.#state === "open") this.#watch.close();
    this.#state = state;
  }

  #project(object: KubeObject, { apiVersion, kind, name, uid }: ObjectSummary): CachedObject | undefined {
    const { prefix, createdBy, afterStart } = this.#event;
    if (!name.startsWith(prefix) || Date.parse(object.metadata.creationTimestamp ?? "") > createdBy)
      return undefined;
    if (kind === "Secret" && object.type === LEDGER_SECRET_TYPE) return undefined;
    if (afterStart && !this.#keepsObjects && !this.#watch.hasListed) return { uid, size: 0, json: "" };

    // The items of a list come without their kind.
    const json = JSON.stringify({ apiVersion, kind, ...object });
    if (this.#bytes.epoch !== this.#watch.epoch)
      this.#bytes = { ...this.#bytes, listed: 0, epoch: this.#watch.epoch };
    this.#bytes.listed += json.length;
    if (this.#bytes.listed > MAX_BYTES) this.#overflow();
    return this.#state === "open" ? { uid, size: json.length, json } : undefined;
  }

  #overflow(): void {
    this.#close("overflowed");
    this.#context.changed();
  }

  /** Runs in a microtask after the changes, because only then is it known whether their kind is still served. */
  #flush(): void {
    // After a kind is installed, its first objects arrive before `isServed` turns true.
    const isServed = this.#watch.isServed || this.#changes.some(({ after }) => after);
    this.#bytes.listed = 0;
    for (const change of this.#changes.splice(0)) {
      const { meta, before, after, isInitial } = change;
      if (!isServed) this.#unserved.set(meta.uid, change);
      else if (this.#state === "open" && !(isInitial && this.#event.afterStart)) this.#emitChange(change);

      if (this.#keepsObjects) this.#bytes.kept += (after?.size ?? 0) - (before?.size ?? 0);
      else if (after) after.json = "";
    }
    if (isServed) this.#unserved.clear();
    if (this.#bytes.kept > MAX_BYTES) this.#overflow();
  }

  #emitChange(change: WatchedChange<CachedObject>): void {
    const { meta, after } = change;
    const lastSeen = this.#unserved.get(meta.uid);
    if (lastSeen?.meta.resourceVersion === meta.resourceVersion) return;
    const { before } = lastSeen ?? change;
    // Within a gap in the watch, an object may have been replaced by another of its name.
    const isSame = before !== undefined && before.uid === after?.uid;
    if (before && !isSame) this.#emit("DELETE", meta, before.json);
    if (after) this.#emit(isSame ? "UPDATE" : "ADD", meta, after.json, isSame ? before.json : undefined);
  }

  #emit(type: ChangeType, meta: ObjectSummary, body: string, oldBody = "null"): void {
    const { name, changeTypes, group, version, plural, metadata } = this.#event;
    if (!changeTypes.includes(type)) return;
    const dropReason = this.#dropReason(body);
    if (dropReason) {
      this.#context.note(name, `dropped: ${dropReason}`);
      return;
    }
    const rest = JSON.stringify({
      group,
      version,
      resource: plural,
      ...(Object.keys(metadata).length > 0 && { metadata }),
    });
    const payload = `{"type":"${type}","body":${body},"oldBody":${oldBody},${rest.slice(1)}`;
    void this.#context.emit(this.#event, payload, {
      about: { ...refOf(meta), version: meta.resourceVersion },
    });
  }

  #dropReason(json: string): string | undefined {
    const { fields } = this.#event;
    if (fields.length === 0) return undefined;
    try {
      const [object, budget] = [parseJson(json), new WorkBudget()];
      const failed = fields.find(({ path, pattern, negated }) => {
        const value = readPath(path, object, budget);
        return value === undefined || pattern(textOf(value), budget) === negated;
      });
      return failed && `field filter on ${failed.path.text} did not match`;
    } catch (error) {
      return `a field filter failed${error instanceof EvaluationError ? `: ${error.message}` : ""}`;
    }
  }

  #problem(): Condition | undefined {
    const { plural } = this.#event;
    if (this.#state === "overflowed") {
      const message = `The watched ${plural} take more than ${formatSize(MAX_BYTES)}, so the watch was ended; narrow it with a namespace, a prefix or labels.`;
      return { state: "error", reason: "TooManyObjects", summary: `too many ${plural}`, message };
    }
    return this.#watch.problem(`watch ${plural}`);
  }
}
