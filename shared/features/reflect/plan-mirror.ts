import { describeRef, type ObjectRef, qualifiedName, refKey } from "../../kube/objects";
import { mirrorFieldDetail, ruleDetail } from "../../protocol/details";
import type { Condition, Report } from "../../protocol/report";
import { listOf } from "../../util/text";
import { allowsMirrorIn, wantsMirrorIn } from "./annotations";
import { type ContentDifference, compareContent, keysMissingFor } from "./content";
import type { LabelledNamespace } from "./namespace-rule";
import type { Mirror, MirrorSource } from "./projection";

export interface TargetNamespace extends LabelledNamespace {
  /** False also for a namespace whose own event has not reached us yet. */
  exists: boolean;
  terminating: boolean;
  excluded: boolean;
  /** The agent's own namespace. */
  own: boolean;
}

/** What we know of the object that a mirror names. */
export type SourceState =
  | { is: "source"; source: MirrorSource }
  | { is: "unseen"; why: Condition }
  | { is: "link-behind"; why: string }
  | { is: "cycle"; members: readonly ObjectRef[] }
  | { is: "excluded" | "absent" | "no-source" };

/** Everything that decides what should be at one name in one namespace. */
export interface MirrorState {
  target: ObjectRef;
  namespace: TargetNamespace;
  existing: { is: "none" | "foreign" } | { is: "mirror"; mirror: Mirror; upstream: SourceState };
  /** The automatic sources that have the target's name. */
  automaticSources: readonly MirrorSource[];
}

export type MirrorAction =
  | { type: "create"; source: MirrorSource }
  | { type: "update"; source: MirrorSource; mirror: Mirror; differences: readonly ContentDifference[] }
  | { type: "delete"; mirror: Mirror; because: "SourceGone" | "NotWanted" };

export interface MirrorPlan {
  action?: MirrorAction;
  /** On the mirror, as it is once the action is done. */
  report?: Report;
  /** For the sources that want this name and cannot have it. */
  conflicts: Report[];
}

type Decision = {
  action?: MirrorAction;
  condition?: Condition;
  related?: readonly ObjectRef[];
  details?: string[];
};

const DECLARED = ruleDetail("it names its source in its own reflects annotation");

export function planMirror({
  target,
  namespace: destination,
  existing: occupant,
  automaticSources: namesakes,
}: MirrorState): MirrorPlan {
  const claimants = sourcesWanting(destination, namesakes);
  const plan = (source: ObjectRef, { action, condition, related = [], details }: Decision): MirrorPlan => ({
    action,
    report: condition && {
      object: target,
      parent: source,
      related: [source, ...related],
      details,
      ...condition,
    },
    conflicts: claimants
      .filter(({ meta }) => refKey(meta) !== refKey(source))
      .map((loser) => nameTaken(target, loser, `is the mirror of ${qualifiedName(source)}`)),
  });

  if (occupant.is === "mirror") {
    const { mirror, upstream } = occupant;
    const step = planExisting(mirror, upstream, destination);
    const details = mirror.automatic ? step.details : [DECLARED, ...(step.details ?? [])];
    return plan({ ...target, ...mirror.source }, { ...step, details });
  }
  if (occupant.is === "foreign") {
    // Someone else owns this name. Overwriting it would lose their data.
    return { conflicts: claimants.map((source) => nameTaken(target, source, "exists and is not a mirror")) };
  }
  const [first] = claimants;
  return first ? plan(first.meta, planNew(first, destination)) : { conflicts: [] };
}

/** Oldest first, so that a newer source cannot take a name over. */
function sourcesWanting(destination: TargetNamespace, namesakes: readonly MirrorSource[]): MirrorSource[] {
  if (destination.excluded || !destination.exists) return [];
  const order = ({ createdAt, meta }: MirrorSource): string => `${createdAt} ${meta.namespace}`;
  return namesakes
    .filter(({ meta, rules }) => meta.namespace !== destination.name && rules.problems.length === 0)
    .filter(({ rules }) => wantsMirrorIn(rules, destination) !== "no")
    .sort((a, b) => (order(a) < order(b) ? -1 : 1));
}

function planNew(source: MirrorSource, destination: TargetNamespace): Decision {
  if (destination.terminating) {
    return say(
      "inactive",
      "NamespaceTerminating",
      "namespace is terminating",
      `The namespace ${destination.name} is being deleted, so it gets no mirror.`,
    );
  }
  if (wantsMirrorIn(source.rules, destination) === "unknown") return labelsUnseen(destination);
  if (isReserved(source.meta.name, destination)) return reservedName();
  return { action: { type: "create", source }, ...inSync(source) };
}

function planExisting(mirror: Mirror, upstream: SourceState, destination: TargetNamespace): Decision {
  const from = qualifiedName(mirror.source);
  if (upstream.is === "unseen") return { condition: upstream.why };
  if (upstream.is === "link-behind") {
    return say(
      "blocked",
      "SourceBehind",
      `waiting for ${from}`,
      `${from} ${upstream.why}, so nothing is copied from it; see its finding.`,
    );
  }
  if (upstream.is === "cycle") {
    const ring = upstream.members.map(qualifiedName).join(" → ");
    const step = say(
      "blocked",
      "Cycle",
      "mirrors form a cycle",
      `These mirrors copy each other, so none has a source: ${ring}.`,
    );
    return { ...step, related: upstream.members };
  }
  if (upstream.is === "excluded" || (destination.excluded && !mirror.automatic)) {
    const namespace = upstream.is === "excluded" ? mirror.source.namespace : destination.name;
    return say(
      "inactive",
      "NamespaceExcluded",
      "namespace excluded",
      `The namespace ${namespace} is excluded from mirroring, so this mirror is left as it is.`,
    );
  }
  if (isReserved(mirror.meta.name, destination)) return reservedName();
  if (mirror.meta.deleting) {
    return say(
      "pending",
      "Terminating",
      "being deleted",
      "The mirror is being deleted, and waits for its finalizers.",
    );
  }

  if (upstream.is === "absent") {
    if (mirror.automatic) return planDeletion(mirror, "SourceGone");
    return say(
      "blocked",
      "SourceMissing",
      `${from} does not exist`,
      `The source ${from} does not exist, so this mirror keeps its last data.`,
    );
  }
  if (upstream.is !== "source") {
    return mirror.automatic
      ? planDeletion(mirror, "NotWanted")
      : notAllowed(from, "does not allow reflection");
  }

  const { source } = upstream;
  if (source.rules.problems.length > 0) {
    return say(
      "blocked",
      "SourceFrozen",
      "source has an unreadable annotation",
      `An annotation of ${from} cannot be read, so this mirror is left as it is until that is corrected.`,
    );
  }
  const match = (mirror.automatic ? wantsMirrorIn : allowsMirrorIn)(source.rules, destination);
  if (match === "unknown") return labelsUnseen(destination);
  if (match === "yes") {
    const step = planCopy(source, mirror);
    const left = step.action ? [] : compareContent(source.digests, mirror.digests);
    return left.length > 0 ? { ...step, details: detailsOf(left) } : step;
  }
  return mirror.automatic
    ? planDeletion(mirror, "NotWanted")
    : notAllowed(from, `does not allow the namespace ${destination.name}`);
}

function planDeletion(mirror: Mirror, because: "SourceGone" | "NotWanted"): Decision {
  if (mirror.foreignMarks.length === 0) return { action: { type: "delete", mirror, because } };
  // Reflector could stamp someone else's object as an automatic mirror.
  const message = `${qualifiedName(mirror.source)} no longer wants this mirror, but it has ${listOf(mirror.foreignMarks)} and may be someone's own object; delete it, or remove its reflector annotations.`;
  return say("blocked", "MayBeForeign", "unwanted, but may be someone's own", message);
}

/** Content decides, not the version stamp. */
function planCopy(source: MirrorSource, mirror: Mirror): Decision {
  const differing = compareContent(source.digests, mirror.digests);
  const remedy = mirror.automatic ? "delete it and it will be made again" : "delete it and declare it again";
  if (differing.length === 0) return compareTypes(source, mirror, remedy);

  const keys = differing.filter(({ part }) => part === "data" || part === "binaryData").map(({ key }) => key);
  if (mirror.immutable && keys.length > 0) {
    return say(
      "blocked",
      "MirrorImmutable",
      "differs, and is immutable",
      `The mirror differs in ${listOf(keys)} but is immutable; ${remedy}.`,
    );
  }
  const missing = keysMissingFor(mirror.type, source.content);
  if (missing.length > 0) {
    return say(
      "blocked",
      "TypeMismatch",
      "differs, and has another type",
      `The mirror's type ${mirror.type} needs ${listOf(missing)}, which the source does not give, and a type cannot be changed; ${remedy}.`,
    );
  }
  return {
    action: { type: "update", source, mirror, differences: differing },
    ...compareTypes(source, mirror, remedy),
  };
}

export function detailsOf(differing: readonly ContentDifference[]): string[] {
  return differing.map(({ part, key }) => mirrorFieldDetail(part, key));
}

function compareTypes(source: MirrorSource, mirror: Mirror, remedy: string): Decision {
  if (mirror.type === source.type) return inSync(source);
  const facts = `The mirror has the data of ${qualifiedName(source.meta)}, but its type is ${mirror.type}, not ${source.type}`;
  // A declared mirror's type is its author's choice.
  if (!mirror.automatic)
    return say("in-sync", "TypeMismatch", `in sync, as type ${mirror.type}`, `${facts}.`);
  return say("drifted", "TypeMismatch", "has another type", `${facts}; ${remedy}.`);
}

function isReserved(name: string, destination: TargetNamespace): boolean {
  return destination.own && name.startsWith("undrift-");
}

function say(
  state: Condition["state"],
  reason: string,
  summary: string,
  message: string,
): { condition: Condition } {
  return { condition: { state, reason, summary, message } };
}

function inSync({ meta }: MirrorSource): Decision {
  return say(
    "in-sync",
    "MirrorInSync",
    `in sync with ${qualifiedName(meta)}`,
    `The mirror has the content of ${describeRef(meta)}.`,
  );
}

function notAllowed(from: string, why: string): Decision {
  return say(
    "blocked",
    "NotAllowed",
    `${from} does not allow it`,
    `${from} ${why}, so nothing is copied; see its reflection-allowed annotations.`,
  );
}

function reservedName(): Decision {
  return say(
    "blocked",
    "ReservedName",
    "name is reserved",
    "In the agent's namespace, a name that starts with undrift- is never a mirror.",
  );
}

function labelsUnseen({ name }: TargetNamespace): Decision {
  return say(
    "blocked",
    "LabelsUnseen",
    "cannot see the namespace's labels",
    `The source selects namespaces by label, and the agent has no current view of the labels of ${name}; see its watcher of namespaces.`,
  );
}

function nameTaken(target: ObjectRef, { meta }: MirrorSource, why: string): Report {
  const message = `${describeRef(target)} ${why}, so ${qualifiedName(meta)} is not mirrored there; rename or delete it, or leave that namespace out.`;
  return {
    object: target,
    parent: meta,
    related: [meta],
    ...say("blocked", "NameTaken", "name is taken", message).condition,
  };
}
