import type { KubeObject, ObjectRef } from "../../../../kube/objects";
import { EventFault, SyntaxFault } from "../../../../util/interpreter/errors";
import {
  isObject,
  type Json,
  type JsonObject,
  member,
  serialize,
  setMember,
} from "../../../../util/interpreter/json";
import { type ObjectAction, parseManifest } from "./spec";
import type { ParameterResolver } from "../../events/parameter-resolver";
import { readKey } from "../../firing/resolve-action";

export interface ObjectWrite {
  verb: ObjectAction["operation"];
  /** The name is empty if the server is to generate it. */
  target: ObjectRef;
  body?: unknown;
  patchType?: ObjectAction["patchType"];
  query?: Record<string, string>;
}

/** The cluster as one identity sees it: a Sensor's account in the agent, the user in the editor. */
export interface TriggerCluster {
  isNamespaced(type: { apiVersion: string; kind: string }): Promise<boolean>;
  get(object: ObjectRef): Promise<KubeObject | undefined>;
  /** "absent" is for a delete that found nothing, and "outdated" for a write that lost a race. */
  write(write: ObjectWrite): Promise<KubeObject | undefined | "absent" | "outdated">;
}

export interface Firing {
  sensor: { namespace: string; name: string };
  trigger: string;
  inputs: ParameterResolver;
  now: number;
}

export interface AppliedObject {
  outcome: "created" | "updated" | "patched" | "deleted" | "already absent" | "already up to date";
  target: ObjectRef;
  /** The version that the write made. */
  version?: string;
}

const OUTCOMES = { create: "created", update: "updated", patch: "patched", delete: "deleted" } as const;
const MAX_RACES = 5;

/** Carries out a `k8s` or `argoWorkflow` trigger. */
export async function applyObject(
  action: ObjectAction,
  firing: Firing,
  cluster: TriggerCluster,
): Promise<AppliedObject> {
  const source = await loadSource(action, firing, cluster);
  const object = action.live ? source : edited(action, firing, source);
  const target = await targetOf(object, action, firing, cluster);
  const needsLive = action.operation === "update" || action.operation === "patch";

  for (let race = 0; race < MAX_RACES; race++) {
    const live = needsLive ? ((await cluster.get(target)) as JsonObject | undefined) : undefined;
    const write = planWrite(action, firing, placed(object, target), target, live);
    if (!write) return { outcome: "already up to date", target };
    const answer = await cluster.write(write);
    if (answer === "absent") return { outcome: "already absent", target };
    if (answer !== "outdated") {
      const { name = target.name, resourceVersion: version } = answer?.metadata ?? {};
      const outcome = needsLive && !live ? "created" : OUTCOMES[write.verb];
      return { outcome, target: { ...target, name }, version };
    }
    if (!needsLive) throw new EventFault(`${describeTarget(target, firing.inputs)} already exists`);
  }
  throw new EventFault(`${describeTarget(target, firing.inputs)} kept changing while it was being written`);
}

/** `PersistentVolume acme`, with no part that may not be shown. */
export function describeTarget({ kind, namespace, name }: ObjectRef, inputs: ParameterResolver): string {
  const parts = [namespace, name].flatMap((part) => (part ? inputs.redactName(part) : []));
  return `${inputs.redactName(kind)} ${parts.join("/")}`.trim();
}

function planWrite(
  action: ObjectAction,
  firing: Firing,
  object: JsonObject,
  target: ObjectRef,
  live: JsonObject | undefined,
): ObjectWrite | undefined {
  const { operation: verb, patchType } = action;
  if (verb === "delete") return { verb, target };
  if (verb === "create")
    return { verb, target, body: plain(merged(object, { metadata: { labels: labelsFor(firing) } })) };
  if (!live) {
    if (action.live)
      throw new EventFault(
        `${describeTarget(target, firing.inputs)} does not exist, so liveObject has nothing to edit`,
      );
    // An apply creates what is missing, and so owns its fields from the start.
    if (verb === "update" || patchType !== "apply-patch+yaml")
      return { verb: "create", target, body: plain(object) };
  }
  if (verb === "patch" || !live) {
    return {
      verb,
      target,
      patchType,
      body: plain(object),
      query: patchType === "apply-patch+yaml" ? { force: "true" } : undefined,
    };
  }
  // The live version goes with the write, so that nobody else's change is lost.
  const version = { metadata: { resourceVersion: member(live.metadata, "resourceVersion") ?? null } };
  const wanted = merged(action.live ? edited(action, firing, live) : merged(live, object), version);
  return serialize(wanted) === serialize(live) ? undefined : { verb, target, body: plain(wanted) };
}

async function loadSource(
  { source }: ObjectAction,
  { sensor, inputs }: Firing,
  cluster: TriggerCluster,
): Promise<JsonObject> {
  if ("object" in source) return source.object;
  try {
    return parseManifest(await readKey((object) => cluster.get(object), sensor.namespace, source.configMap));
  } catch (error) {
    if (!(error instanceof SyntaxFault)) throw error;
    throw new EventFault(
      `the ConfigMap ${inputs.redactName(source.configMap.name)} holds no manifest: ${error.message}`,
    );
  }
}

function edited({ parameters }: ObjectAction, { inputs }: Firing, object: JsonObject): JsonObject {
  return inputs.apply(parameters, object) as JsonObject;
}

/** Scope comes from discovery, after parameters have had their say in the kind. */
async function targetOf(
  object: JsonObject,
  action: ObjectAction,
  { sensor }: Firing,
  cluster: TriggerCluster,
): Promise<ObjectRef> {
  const text = (parent: Json | undefined, key: string): string => {
    const value = member(parent, key) ?? "";
    if (typeof value !== "string") throw new EventFault(`the object's ${key} is not text`);
    return value;
  };
  const type = { apiVersion: text(object, "apiVersion"), kind: text(object, "kind") };
  const name = text(object.metadata, "name");
  if (!type.apiVersion || !type.kind) throw new EventFault("the object has no apiVersion or no kind");
  if (!name && !(action.operation === "create" && text(object.metadata, "generateName")))
    throw new EventFault("the object has no name");
  if (action.type === "argoWorkflow" && type.kind !== "Workflow")
    throw new EventFault("only a Workflow can be submitted");
  if (!(await cluster.isNamespaced(type))) return { ...type, name };
  return { ...type, namespace: text(object.metadata, "namespace") || sensor.namespace, name };
}

function placed(object: JsonObject, { namespace }: ObjectRef): JsonObject {
  const { namespace: _written, ...metadata } = isObject(object.metadata) ? object.metadata : {};
  return { ...object, metadata: namespace === undefined ? metadata : { ...metadata, namespace } };
}

function labelsFor({ sensor, trigger, now }: Firing): JsonObject {
  // A trigger's name may be any text, and a label's value may not.
  const label = (text: string): string =>
    text
      .replace(/[^\w.-]+/g, "-")
      .slice(0, 63)
      .replace(/^[_.-]+|[_.-]+$/g, "");
  return {
    "events.argoproj.io/sensor": label(sensor.name),
    "events.argoproj.io/trigger": label(trigger),
    "events.argoproj.io/action-timestamp": String(now),
  };
}

/** Maps merge. Anything else, lists included, is replaced. */
function merged(base: JsonObject, overlay: JsonObject): JsonObject {
  const result = { ...base };
  for (const [key, value] of Object.entries(overlay)) {
    const present = member(base, key);
    setMember(result, key, isObject(present) && isObject(value) ? merged(present, value) : value);
  }
  return result;
}

/** The API client sends plain JSON, which would round a long integer without a word. */
function plain(object: JsonObject): unknown {
  const check = (value: Json): void => {
    if (typeof value === "bigint")
      throw new EventFault("a number is too long to be written exactly; leave out useRawData");
    if (typeof value === "object" && value !== null) Object.values(value).forEach(check);
  };
  check(object);
  return object;
}

/** What a refused write means to `Cluster.write`, if it is no failure. Only a 404 that names the object says it is absent. */
export function raceOf(verb: ObjectWrite["verb"], error: unknown): "absent" | "outdated" | undefined {
  if (!(error instanceof Error && "status" in error)) return undefined;
  if (error.status === 409 && verb !== "delete") return "outdated";
  if (error.status !== 404 || verb === "create" || !error.message.endsWith('" not found')) return undefined;
  if (verb === "delete") return "absent";
  // An apply into a missing namespace would meet the same answer each time.
  return error.message.startsWith('namespaces "') ? undefined : "outdated";
}
