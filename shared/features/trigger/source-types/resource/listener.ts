import { LEDGER_SECRET_TYPE } from "../../../common/annotations";
import { readPath } from "../../language/read-path";
import type { ChangeType } from "./spec";
import { type KubeObject, refOf } from "../../../../kube/objects";
import type { Condition } from "../../../../protocol/report";
import type { WatcherStatus } from "../../../../protocol/watchers";
import { EventFault } from "../../../../util/interpreter/errors";
import { Fuel } from "../../../../util/interpreter/fuel";
import { parseJson, textOf } from "../../../../util/interpreter/json";
import { formatSize, MIB } from "../../../../util/interpreter/limits";
import type { Cache, Change } from "../../../../../agent/engine/watch/cache";
import type { Meta } from "../../../../../agent/engine/watch/meta";
import {
  conditionFor,
  type EventOf,
  type ListenerStatus,
  type SourceContext,
  type SourceListener,
} from "../../interfaces/source-type";

interface CachedObject {
  uid: string;
  size: number;
  /** The whole object. It is let go once no later event can need it. */
  json: string;
}

const MAX_BYTES = 32 * MIB;

/** Turns a watch, made as the EventSource's own account, into events. */
export class ResourceWatch implements SourceListener {
  readonly #context: SourceContext;
  readonly #event: EventOf<"resource">;
  readonly #cache: Cache<CachedObject>;
  readonly #keepsObjects: boolean;
  #changes: Change<CachedObject>[] = [];
  /** By UID, the objects that went out of sight with their kind. They are not new if it is served again. */
  readonly #unserved = new Map<string, Change<CachedObject>>();
  /** Of the objects in the cache, and of those in a list that is still being read. */
  #bytes = { kept: 0, listed: 0, epoch: 0 };
  #state: "open" | "stopped" | "overflowed" = "open";

  constructor(context: SourceContext, event: EventOf<"resource">) {
    const { group, version, plural, namespace, labelSelector, changeTypes } = event;
    this.#context = context;
    this.#event = event;
    this.#keepsObjects = changeTypes.some((type) => type !== "ADD");
    this.#cache = context.engine.watches.cache({
      type: { apiVersion: group ? `${group}/${version}` : version, plural },
      scope: namespace ? [namespace] : "cluster",
      labelSelector,
      as: context.account.user,
      project: (object, meta) => this.#project(object, meta),
    });
    this.#cache.changed.listen((change) => {
      if (this.#changes.push(change) === 1) queueMicrotask(() => this.#announce());
    });
  }

  async sync(): Promise<ListenerStatus> {
    const { plural, namespace } = this.#event;
    return {
      activity: `watching ${plural}${namespace ? ` in ${namespace}` : ""}`,
      problem: this.#problem(),
      watchers: this.#state === "open" ? this.#cache.watcherIds() : [],
    };
  }

  stop(): void {
    this.#close("stopped");
  }

  #close(state: "stopped" | "overflowed"): void {
    if (this.#state === "open") this.#cache.close();
    this.#state = state;
  }

  get #watcher(): WatcherStatus | undefined {
    const [id] = this.#cache.watcherIds();
    return this.#context.engine.watches.all().find((watcher) => watcher.id === id)?.status;
  }

  #project(object: KubeObject, { apiVersion, kind, name, uid }: Meta): CachedObject | undefined {
    const { prefix, createdBy, afterStart } = this.#event;
    if (!name.startsWith(prefix) || Date.parse(object.metadata.creationTimestamp ?? "") > createdBy)
      return undefined;
    if (kind === "Secret" && object.type === LEDGER_SECRET_TYPE) return undefined;
    if (afterStart && !this.#keepsObjects && this.#cache.blindSpot()) return { uid, size: 0, json: "" };

    // The items of a list come without their kind.
    const json = JSON.stringify({ apiVersion, kind, ...object });
    if (this.#bytes.epoch !== this.#cache.epoch)
      this.#bytes = { ...this.#bytes, listed: 0, epoch: this.#cache.epoch };
    this.#bytes.listed += json.length;
    if (this.#bytes.listed > MAX_BYTES) this.#overflow();
    return this.#state === "open" ? { uid, size: json.length, json } : undefined;
  }

  #overflow(): void {
    this.#close("overflowed");
    this.#context.changed();
  }

  /** It runs a moment after the changes, when the watcher has said whether its kind is still served. */
  #announce(): void {
    // The watcher says so only some time after the first list of a kind that has just been installed.
    const isServed = this.#watcher?.state !== "not-installed" || this.#changes.some(({ after }) => after);
    this.#bytes.listed = 0;
    for (const change of this.#changes.splice(0)) {
      const { meta, before, after, origin } = change;
      if (!isServed) this.#unserved.set(meta.uid, change);
      else if (this.#state === "open" && !(origin === "first-list" && this.#event.afterStart))
        this.#tell(change);

      if (this.#keepsObjects) this.#bytes.kept += (after?.size ?? 0) - (before?.size ?? 0);
      else if (after) after.json = "";
    }
    if (isServed) this.#unserved.clear();
    if (this.#bytes.kept > MAX_BYTES) this.#overflow();
  }

  #tell(change: Change<CachedObject>): void {
    const { meta, after } = change;
    const lastSeen = this.#unserved.get(meta.uid);
    if (lastSeen?.meta.resourceVersion === meta.resourceVersion) return;
    const { before } = lastSeen ?? change;
    // Within a gap in the watch, an object may have been replaced by another of its name.
    const isSame = before !== undefined && before.uid === after?.uid;
    if (before && !isSame) this.#emit("DELETE", meta, before.json);
    if (after) this.#emit(isSame ? "UPDATE" : "ADD", meta, after.json, isSame ? before.json : undefined);
  }

  #emit(type: ChangeType, meta: Meta, body: string, oldBody = "null"): void {
    const { name, changeTypes, group, version, plural, metadata } = this.#event;
    if (!changeTypes.includes(type)) return;
    const objection = this.#objection(body);
    if (objection) {
      this.#context.note(name, `dropped: ${objection}`);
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

  #objection(json: string): string | undefined {
    const { fields } = this.#event;
    if (fields.length === 0) return undefined;
    try {
      const [object, fuel] = [parseJson(json), new Fuel()];
      const failed = fields.find(({ path, pattern, negated }) => {
        const value = readPath(path, object, fuel);
        return value === undefined || pattern(textOf(value), fuel) === negated;
      });
      return failed && `field filter on ${failed.path.text} did not match`;
    } catch (error) {
      return `a field filter failed${error instanceof EventFault ? `: ${error.message}` : ""}`;
    }
  }

  #problem(): Condition | undefined {
    const { plural } = this.#event;
    if (this.#state === "overflowed") {
      const message = `The watched ${plural} take more than ${formatSize(MAX_BYTES)}, so the watch was ended; narrow it with a namespace, a prefix or labels.`;
      return { state: "error", reason: "TooManyObjects", summary: `too many ${plural}`, message };
    }
    const { state, message = "" } = this.#watcher ?? {};
    const action = `watch ${plural}`;
    const rule = /^RBAC lacks (.*)/.exec(message)?.[1];
    if (state === "forbidden")
      return conditionFor(
        rule
          ? this.#context.account.missingRuleProblem(rule)
          : { state: "blocked", reason: "Forbidden", cause: message },
        action,
      );
    if (state === "not-installed")
      return conditionFor({ state: "error", reason: "UnknownKind", cause: message }, action);
    if (state === "failing")
      return conditionFor({ state: "error", reason: "WatchFailing", cause: message }, action);
    return this.#cache.blindSpot();
  }
}
