import { type Cluster, REQUEST_TIMEOUT_MS } from "../../../shared/client/cluster/cluster";
import { readObject } from "../../../shared/client/cluster/live-object";
import { ALLOWED, REFLECTS } from "../../../shared/features/reflect/annotations";
import { optInKeys, RELOADER_KEYS, SOURCE_KINDS } from "../../../shared/features/reload/annotations";
import { templateOf } from "../../../shared/features/reload/model/template";
import { isOptedIn } from "../../../shared/features/rollout/annotations";
import { hasStatus } from "../../../shared/kube/errors";
import { type KubeObject, type ObjectRef, OWN_ANNOTATIONS, refKey } from "../../../shared/kube/objects";
import { NOT_FOUND } from "../../../shared/protocol/finding-fields";
import { Semaphore } from "../../../shared/util/semaphore";
import { valueAt } from "../../../shared/util/values";

/** What the API server held of an object when it was first read. */
export interface LiveVersion {
  resourceVersion: string;
  /** The features that its annotations ask for. Each must report on it, or the agent has not seen it yet. */
  features: readonly string[];
  /** Set if the user may not read it. */
  refusal?: unknown;
}

type Kind = Pick<ObjectRef, "apiVersion" | "kind">;

const CONCURRENT_READS = 8;
const RELOAD_KEYS = SOURCE_KINDS.flatMap((kind) => optInKeys(RELOADER_KEYS, kind));

/** The versions that the agent's findings must have reached, read with the user's own credentials. */
export class LiveVersions {
  readonly #cluster: Cluster;
  readonly #versions = new Map<string, LiveVersion>();
  readonly #reads = new Semaphore(CONCURRENT_READS);

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  get(object: ObjectRef): LiveVersion | undefined {
    return this.#versions.get(refKey(object));
  }

  /** An object that was read before keeps its version, unless it has been created or deleted since. */
  async read(objects: readonly ObjectRef[]): Promise<void> {
    const read = async (object: ObjectRef): Promise<void> => {
      try {
        this.set(object, await readObject(this.#cluster, object, { metadataOnly: isSource(object) }));
      } catch (refusal) {
        if (!hasStatus(refusal, 403)) throw refusal;
        if (!this.get(object))
          this.#versions.set(refKey(object), { resourceVersion: NOT_FOUND, features: [], refusal });
      }
    };
    await Promise.all(objects.map((object) => this.#reads.run(() => read(object))));
  }

  /** Reads every object of a kind in a namespace, and returns them. */
  async list(type: Kind, namespace: string): Promise<ObjectRef[]> {
    const { client, discovery } = this.#cluster;
    const call = { resource: await discovery.resolve(type), namespace, metadataOnly: isSource(type) };
    const objects: ObjectRef[] = [];
    await client.list({ ...call, timeoutMs: REQUEST_TIMEOUT_MS }, (live) => {
      const object = { apiVersion: type.apiVersion, kind: type.kind, namespace, name: live.metadata.name };
      this.set(object, live);
      objects.push(object);
    });
    return objects;
  }

  set(object: ObjectRef, live: KubeObject | undefined): void {
    if (live && (this.get(object)?.resourceVersion ?? NOT_FOUND) !== NOT_FOUND) return;
    this.#versions.set(refKey(object), {
      resourceVersion: live?.metadata.resourceVersion ?? NOT_FOUND,
      features: live ? featuresAskedBy(object, live) : [],
    });
  }
}

export function isSource({ apiVersion, kind }: Kind): boolean {
  return apiVersion === "v1" && (kind === "Secret" || kind === "ConfigMap");
}

function featuresAskedBy(type: Kind, live: KubeObject): string[] {
  const own = live.metadata.annotations ?? {};
  if (isSource(type)) return own[ALLOWED] || own[REFLECTS] ? ["reflect"] : [];
  const inner = (key: string): unknown => valueAt(templateOf(live), [...OWN_ANNOTATIONS, key]);
  return [
    ...(RELOAD_KEYS.some((key) => own[key] ?? inner(key)) ? ["reload"] : []),
    ...(isOptedIn(own) ? ["rollout"] : []),
  ];
}
