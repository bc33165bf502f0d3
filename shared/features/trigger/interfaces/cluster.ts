import type { KubeObject, ObjectRef } from "../../../kube/objects";
import { isObject, member } from "../../../util/interpreter/json";
import type { KeyRef } from "../fields/references";

export type TriggerPatchType = "merge-patch+json" | "strategic-merge-patch+json" | "apply-patch+yaml";

export interface ObjectWrite {
  verb: "create" | "update" | "patch" | "delete";
  /** The name is empty if the server is to generate it. */
  target: ObjectRef;
  body?: unknown;
  patchType?: TriggerPatchType;
  query?: Record<string, string>;
}

/** Reads and writes as one identity: the object's ServiceAccount in the agent, and the user in the editor. */
export interface TriggerCluster {
  isNamespaced(type: { apiVersion: string; kind: string }): Promise<boolean>;
  get(object: ObjectRef): Promise<KubeObject | undefined>;
  /** "absent" is for a delete that found nothing, and "outdated" for a write that lost a race. */
  write(write: ObjectWrite): Promise<KubeObject | undefined | "absent" | "outdated">;
}

/** A cluster that checks writes and stores none. */
export interface DryRunCluster extends TriggerCluster {
  /** `DELETE /api/v1/persistentvolumes/acme` */
  requestLine(write: ObjectWrite): Promise<string>;
  /** One sentence on why a request failed. */
  explain(error: unknown): string;
}

/**
 * Turns an API error into the answer of `TriggerCluster.write`. Returns undefined if the error is a real failure.
 * A 404 means "absent" only if it names the object, because a kind that is not served also gives 404.
 */
export function raceOf(verb: ObjectWrite["verb"], error: unknown): "absent" | "outdated" | undefined {
  if (!(error instanceof Error && "status" in error)) return undefined;
  if (error.status === 409 && verb !== "delete") return "outdated";
  if (error.status !== 404 || verb === "create" || !error.message.endsWith('" not found')) return undefined;
  if (verb === "delete") return "absent";
  // An apply into a missing namespace would meet the same answer each time.
  return error.message.startsWith('namespaces "') ? undefined : "outdated";
}

/** Reads one key of a Secret or a ConfigMap. A Secret's value loses one trailing newline. */
export async function readKey(
  get: (object: ObjectRef) => Promise<KubeObject | undefined>,
  namespace: string,
  { kind, name, key }: KeyRef,
): Promise<string> {
  const object = await get({ apiVersion: "v1", kind, namespace, name });
  const value = isObject(object?.data) ? member(object.data, key) : undefined;
  if (typeof value !== "string") throw new MissingKeyError(kind, name, object && key);
  return kind === "Secret" ? Buffer.from(value, "base64").toString().replace(/\n$/, "") : value;
}

/** A parameter may have filled in the names in its message, so the agent reports it through `describe`. */
export class MissingKeyError extends Error {
  readonly #parts: [kind: string, name: string, key: string | undefined];

  constructor(kind: string, name: string, key: string | undefined) {
    super();
    this.#parts = [kind, name, key];
    this.message = this.describe((text) => text);
  }

  describe(redact: (name: string) => string): string {
    const [kind, name, key] = this.#parts;
    return `the ${kind} ${redact(name)} ${key === undefined ? "does not exist" : `has no key ${redact(key)}`}`;
  }
}
