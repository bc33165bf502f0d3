import type { Condition } from "../features/common/report";
import { compareValues, contentOfMirror, contentOfSource } from "../features/reflect/content";
import { MATCHING_STEPS, overLimit, stepsOf } from "../features/reflect/matching-limit";
import { mirrorBody } from "../features/reflect/mirror-body";
import { type MirrorLister, mirrorStateOf, targetsOf } from "../features/reflect/mirror-state";
import { type MirrorAction, planMirror, type TargetNamespace } from "../features/reflect/plan-mirror";
import { type MirrorSource, project, type ReflectedObject } from "../features/reflect/projection";
import { type ObjectRef, qualifiedName, refKey, refOf } from "../kube/objects";
import { matchesGlob } from "../util/glob";
import { MultiMap } from "../util/multimap";
import { NamespaceQuota } from "../util/quota";
import { mergePatch } from "./apply";
import { type PreviewContext, pauseOf } from "./context";
import {
  labelsOfNamespace,
  NAMESPACE,
  ObjectSet,
  type ObjectType,
  summaryOf,
  type TypedObject,
} from "./objects";
import { type AgentSettings, agentFor } from "./settings";

export const CONFIG_TYPES: readonly ObjectType[] = ["Secret", "ConfigMap"].map((kind) => ({
  apiVersion: "v1",
  kind,
}));

export interface MirrorWrite {
  target: ObjectRef;
  source: ObjectRef;
  action: MirrorAction;
}

/** A mirror that is not in sync, and that the agent leaves so. */
export interface StuckMirror extends Pick<Condition, "reason" | "message"> {
  target: ObjectRef;
  source: ObjectRef;
}

export interface SettledMirrors {
  objects: ObjectSet;
  writes: MirrorWrite[];
  stuck: Map<string, StuckMirror>;
}

/** Each round takes a change one step along a chain of mirrors, and a chain has at most 20. */
const MAX_ROUNDS = 50;

/** Plans every mirror and makes the planned writes on a copy of the objects, until none is left. */
export function settleMirrors(start: ObjectSet, context: PreviewContext): SettledMirrors {
  const settled: SettledMirrors = { objects: new ObjectSet(start), writes: [], stuck: new Map() };
  for (let round = 0; round < MAX_ROUNDS; round++) {
    settled.stuck.clear();
    const writes = CONFIG_TYPES.flatMap((type) => planRound(type, settled, context));
    if (writes.length === 0) break;
    const planned = new ObjectSet(settled.objects);
    for (const write of writes) carryOut(write, planned, settled.objects, context.now);
    settled.writes = settled.writes.concat(writes);
  }
  return settled;
}

function planRound(
  type: ObjectType,
  { objects, stuck }: SettledMirrors,
  context: PreviewContext,
): MirrorWrite[] {
  const reflecting = context.agents.settings.filter(({ features }) => features.includes("reflect"));
  const views = new Map(reflecting.map((agent) => [agent, new MirrorView(type, objects, agent, context)]));
  const [first] = context.agents.settings;
  // Where no agent mirrors, the plan still tells which mirrors fall behind.
  const unserved = first && new MirrorView(type, objects, { ...first, scope: undefined }, context);
  const targets = new Map(
    [...views.values(), ...(unserved ? [unserved] : [])]
      .flatMap((view) => view.targets())
      .map((one) => [refKey(one), one]),
  );

  return [...targets].flatMap(([key, target]) => {
    const agent = agentFor(context.agents, "reflect", target.namespace);
    const view = agent ? views.get(agent) : unserved;
    if (!view || context.lister.isForbidden(type.kind, target.namespace)) return [];
    const { action, report } = planMirror(mirrorStateOf(target, view));
    if (!action) {
      if (agent && report?.parent && report.state !== "in-sync" && report.reason !== "NamespaceTerminating")
        stuck.set(key, {
          target,
          source: refOf(report.parent),
          reason: report.reason,
          message: report.message,
        });
      return [];
    }
    const source = refOf(
      action.type === "delete" ? { ...target, ...action.mirror.source } : action.source.meta,
    );
    const pause = agent && pauseOf([target, source], agent, objects);
    if (agent && !pause) return { target, source, action };
    const message = `Undrift does not ${action.type} it, because ${pause ?? `no agent mirrors in ${target.namespace}`}.`;
    if (agent || action.type !== "create")
      stuck.set(key, { target, source, reason: pause ? "Paused" : "NamespaceNotWatched", message });
    return [];
  });
}

function carryOut(
  { target, source, action }: MirrorWrite,
  planned: ObjectSet,
  objects: ObjectSet,
  now: number,
): void {
  const original = planned.get(source);
  if (action.type === "delete" || !original) {
    objects.delete(target);
    return;
  }
  const content = contentOfSource(original, action.source.rules);
  const existing = planned.get(target) ?? {
    metadata: { namespace: target.namespace, uid: "", resourceVersion: "0" },
  };
  const copy =
    action.type === "update"
      ? { ...action, differences: compareValues(content, contentOfMirror(existing as TypedObject)) }
      : action;
  objects.add(mergePatch(existing, mirrorBody(copy, content, target, new Date(now))) as TypedObject);
}

const projections = new WeakMap<TypedObject, ReflectedObject | undefined>();

export function reflectionOf(object: TypedObject): ReflectedObject | undefined {
  if (!projections.has(object)) {
    const typed = object.kind === "Secret" ? { ...object, type: object.type ?? "Opaque" } : object;
    projections.set(object, project(typed, summaryOf(object)));
  }
  return projections.get(object);
}

/** The objects of one kind, as one agent sees them. */
class MirrorView implements MirrorLister {
  readonly #type: ObjectType;
  readonly #objects: ObjectSet;
  readonly #agent: AgentSettings;
  readonly #context: PreviewContext;
  readonly #annotated = new Map<string, ReflectedObject | undefined>();
  readonly #automatic = new MultiMap<MirrorSource>();

  constructor(type: ObjectType, objects: ObjectSet, agent: AgentSettings, context: PreviewContext) {
    this.#type = type;
    this.#objects = objects;
    this.#agent = agent;
    this.#context = context;
    const annotated = objects
      .ofType(type)
      .filter(({ metadata }) => this.#isInScope(metadata.namespace))
      .flatMap((object) => reflectionOf(object) ?? []);
    const quota = new NamespaceQuota(MATCHING_STEPS);
    for (const one of annotated) quota.charge(one.meta.namespace ?? "", one.meta.name, stepsOf(one));
    for (const namespace of new Set(annotated.map(({ meta }) => meta.namespace ?? "")))
      quota.settle(namespace);
    for (const one of annotated) {
      const { namespace = "", name } = one.meta;
      const isRefused = quota.isRefused(namespace, name);
      this.#annotated.set(qualifiedName(one.meta), isRefused ? overLimit(one) : one);
      if (one.source?.rules.auto && !isRefused && !this.namespace(namespace).excluded)
        this.#automatic.add(name, one.source);
    }
  }

  /** Every mirror that exists or is wanted. */
  targets(): ObjectRef[] {
    const listed = this.#objects.ofType(NAMESPACE).map(({ metadata }) => metadata.name);
    const namespaces = [...new Set([...listed, ...this.#context.assumedNamespaces])]
      .filter((name) => this.#isInScope(name))
      .map((name) => this.namespace(name));
    const sources = [...this.#automatic.keys()].flatMap((name) => this.automaticSources(name));
    return [
      ...[...this.#annotated.values()].flatMap((one) => (one?.mirror ? refOf(one.meta) : [])),
      ...sources.flatMap((source) => targetsOf(source, namespaces)),
    ];
  }

  get(object: Pick<ObjectRef, "namespace" | "name">): ReflectedObject | undefined {
    return this.#annotated.get(qualifiedName(object));
  }

  exists({ namespace, name }: Pick<ObjectRef, "namespace" | "name">): boolean {
    return this.#objects.get({ ...this.#type, namespace, name }) !== undefined;
  }

  failedOn(): boolean {
    return false;
  }

  whyUnreadable(namespace: string): Condition | undefined {
    const unseen = (reason: Condition["reason"], why: string): Condition => ({
      state: "blocked",
      reason,
      summary: "source unseen",
      message: `Its source is in ${namespace}, which ${why}.`,
    });
    if (!this.#isInScope(namespace))
      return unseen("NamespaceNotWatched", "is outside the agent's --namespaces");
    return this.#context.lister.isForbidden(this.#type.kind, namespace)
      ? unseen("Forbidden", "you may not read")
      : undefined;
  }

  automaticSources(name: string): MirrorSource[] {
    return [...this.#automatic.get(name)];
  }

  namespace(name: string): TargetNamespace {
    const metadata = this.#objects.get({ ...NAMESPACE, name })?.metadata;
    return {
      name,
      exists: metadata !== undefined || this.#context.assumedNamespaces.has(name),
      labels: metadata && labelsOfNamespace(metadata),
      terminating: metadata?.deletionTimestamp !== undefined,
      excluded: this.#agent.excludedNamespaces.some((glob) => matchesGlob(glob, name)),
      own: name === this.#agent.namespace,
    };
  }

  #isInScope(namespace = ""): boolean {
    return this.#agent.scope?.includes(namespace) ?? true;
  }
}
