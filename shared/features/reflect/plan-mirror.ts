import { type ObjectRef, qualifiedName } from "../../kube/objects";
import { mirrorFieldDetail, ruleDetail } from "../../protocol/details";
import type { Condition, Report } from "../common/report";
import { allowsMirrorIn, wantsMirrorIn } from "./annotations";
import { type ContentDifference, compareContent, keysMissingFor, MANY_KEYS } from "./content";
import * as conditions from "./mirror-conditions";
import type { LabelledNamespace } from "./namespace-rule";
import type { Mirror, MirrorSource } from "./projection";

export interface TargetNamespace extends LabelledNamespace {
  /** Also false if the watch has not delivered the namespace yet. */
  exists: boolean;
  terminating: boolean;
  /** It matches `--reflect-excluded-namespaces`. */
  excluded: boolean;
  /** It is the agent's own namespace. */
  own: boolean;
}

/** Why a source's content cannot be trusted, for example because it is a mirror that is not in sync. */
export type Untrusted = { is: "behind"; why: string } | { is: "cycle"; members: readonly ObjectRef[] };

/** What is known of the object that a mirror names as its source. */
export type UpstreamState =
  /** `untrusted` is set if it has content that must not be copied. */
  | { is: "source"; source: MirrorSource; untrusted?: Untrusted }
  /** The agent cannot read its namespace, so it may or may not exist. */
  | { is: "unseen"; why: Condition }
  | Untrusted
  /** `no-source` is an object that exists and does not allow reflection. */
  | { is: "excluded" | "absent" | "no-source" };

/** Everything that decides what should exist under one name in one namespace. */
export interface MirrorState {
  target: ObjectRef;
  namespace: TargetNamespace;
  /** What has that name now. `foreign` is an object that is not a mirror. */
  existing: { is: "none" | "foreign" } | { is: "mirror"; mirror: Mirror; upstream: UpstreamState };
  /** The sources with automatic mirrors that have the same name as the target. */
  automaticSources: readonly MirrorSource[];
}

export type CopyAction =
  | { type: "create"; source: MirrorSource }
  | { type: "update"; source: MirrorSource; mirror: Mirror; differences: readonly ContentDifference[] };

export type MirrorAction =
  CopyAction | { type: "delete"; mirror: Mirror; because: "SourceGone" | "NotWanted" };

export interface MirrorPlan {
  action?: MirrorAction;
  /** The mirror's finding, as it will be once the action is done. */
  report?: Report;
  /** The sources that want this name and cannot have it, oldest first. `why` completes "The object …". */
  conflict?: { losers: readonly MirrorSource[]; why: string };
}

interface MirrorDecision {
  action?: MirrorAction;
  condition?: Condition;
  related?: readonly ObjectRef[];
  /** The differences that will remain, because no write can remove them. */
  differences?: readonly ContentDifference[];
}

const DECLARED_RULE = "it names its source in its own reflects annotation";

export function planMirror({ target, namespace, existing, automaticSources }: MirrorState): MirrorPlan {
  const candidates = sourcesWanting(namespace, automaticSources);
  const conflictOf = (losers: readonly MirrorSource[], why: string): MirrorPlan["conflict"] =>
    losers.length > 0 ? { losers, why } : undefined;
  const plan = (source: ObjectRef, decision: MirrorDecision, mirror?: Mirror): MirrorPlan => ({
    action: decision.action,
    report: decision.condition && {
      object: target,
      parent: source,
      related: [source, ...(decision.related ?? [])],
      ...mirrorFields(mirror, decision.differences),
      ...decision.condition,
    },
    conflict: conflictOf(
      candidates.filter(({ meta }) => meta.namespace !== source.namespace || meta.name !== source.name),
      `is the mirror of ${qualifiedName(source)}`,
    ),
  });

  if (existing.is === "mirror") {
    const { mirror, upstream } = existing;
    return plan({ ...target, ...mirror.source }, planExisting(mirror, upstream, namespace), mirror);
  }
  const [oldest] = candidates;
  if (!oldest) return {};
  if (existing.is === "none") return plan(oldest.meta, planNew(oldest, namespace));

  // Someone else owns this name. Overwriting it would lose their data.
  const conflict = { losers: candidates, why: "exists and is not a mirror" };
  // A rival source has a finding of its own. Any other object gets one, however many sources want its name.
  if (automaticSources.some(({ meta }) => meta.namespace === namespace.name)) return { conflict };
  return {
    ...plan(oldest.meta, { condition: conditions.nameTaken(target, oldest.meta, conflict.why) }),
    conflict,
  };
}

/** A mirror's rule and differences, both as fields and as the lines that 0.1.0 clients read. */
export function mirrorFields(
  mirror: Mirror | undefined,
  differences: readonly ContentDifference[] = [],
): Pick<Report, "rule" | "mirrorDifferences" | "details"> {
  // Clients take a mirror without a rule for an automatic one.
  const rule = mirror && !mirror.automatic ? DECLARED_RULE : undefined;
  const named = differences.filter(({ key }) => key !== MANY_KEYS);
  const details = [
    ...(rule ? [ruleDetail(rule)] : []),
    ...named.map(({ part, key }) => mirrorFieldDetail(part, key)),
  ];
  return { rule, mirrorDifferences: named, details: details.length > 0 ? details : undefined };
}

/** The sources that want a mirror in the namespace. The oldest is first, so that a newer one cannot take the name. */
function sourcesWanting(namespace: TargetNamespace, sources: readonly MirrorSource[]): MirrorSource[] {
  if (namespace.excluded || !namespace.exists) return [];
  const isOlder = (a: MirrorSource, b: MirrorSource): boolean =>
    a.createdAt === b.createdAt
      ? (a.meta.namespace ?? "") < (b.meta.namespace ?? "")
      : a.createdAt < b.createdAt;
  return sources
    .filter(({ meta, problems }) => meta.namespace !== namespace.name && problems.length === 0)
    .filter(({ rules }) => wantsMirrorIn(rules, namespace) !== "no")
    .sort((a, b) => (isOlder(a, b) ? -1 : 1));
}

function planNew(source: MirrorSource, namespace: TargetNamespace): MirrorDecision {
  if (namespace.terminating) return { condition: conditions.namespaceTerminating(namespace.name) };
  if (wantsMirrorIn(source.rules, namespace) === "unknown")
    return { condition: conditions.labelsUnseen(namespace.name) };
  if (isReserved(source.meta.name, namespace)) return { condition: conditions.reservedName() };
  return { action: { type: "create", source }, condition: conditions.inSync(source.meta) };
}

function planExisting(mirror: Mirror, upstream: UpstreamState, namespace: TargetNamespace): MirrorDecision {
  if (upstream.is === "unseen") return { condition: upstream.why };
  if (upstream.is === "behind" || upstream.is === "cycle") return planUntrusted(mirror, upstream);
  if (upstream.is === "excluded") return { condition: conditions.namespaceExcluded(mirror.source.namespace) };
  if (namespace.excluded && !mirror.automatic)
    return { condition: conditions.namespaceExcluded(namespace.name) };
  if (isReserved(mirror.meta.name, namespace)) return { condition: conditions.reservedName() };
  if (mirror.meta.deleting) return { condition: conditions.terminating() };

  if (upstream.is === "absent") return planUnwanted(mirror, "SourceGone", conditions.sourceMissing(mirror));
  if (upstream.is !== "source")
    return planUnwanted(mirror, "NotWanted", conditions.notAllowed(mirror, "does not allow reflection"));

  const { source } = upstream;
  if (source.rules.problems.length > 0) return { condition: conditions.sourceFrozen(mirror) };
  const match = (mirror.automatic ? wantsMirrorIn : allowsMirrorIn)(source.rules, namespace);
  if (match === "unknown") return { condition: conditions.labelsUnseen(namespace.name) };
  if (match === "no") {
    const why = `does not allow the namespace ${namespace.name}`;
    return planUnwanted(mirror, "NotWanted", conditions.notAllowed(mirror, why));
  }

  // Nothing above depends on the source's data, so a namespace that it does not allow learns nothing of that.
  if (upstream.untrusted) return planUntrusted(mirror, upstream.untrusted);
  if (source.problems.length > 0) return { condition: conditions.sourceFrozen(mirror) };
  return planCopy(source, mirror);
}

function planUntrusted(mirror: Mirror, untrusted: Untrusted): MirrorDecision {
  return untrusted.is === "behind"
    ? { condition: conditions.sourceBehind(mirror, untrusted.why) }
    : { condition: conditions.cycle(untrusted.members), related: untrusted.members };
}

/** An automatic mirror is deleted. A declared one keeps its data, and gets the condition `ifDeclared`. */
function planUnwanted(
  mirror: Mirror,
  because: "SourceGone" | "NotWanted",
  ifDeclared: Condition,
): MirrorDecision {
  if (!mirror.automatic) return { condition: ifDeclared };
  // Reflector could mark someone else's object as an automatic mirror.
  if (mirror.foreignMarks.length > 0) return { condition: conditions.mayBeForeign(mirror) };
  return { action: { type: "delete", mirror, because } };
}

/** Compares content. The `reflected-version` annotation is ignored, because it does not show an edit of the mirror. */
function planCopy(source: MirrorSource, mirror: Mirror): MirrorDecision {
  const differences = compareContent(source.digests, mirror.digests);
  const copied =
    mirror.type === source.type ? conditions.inSync(source.meta) : conditions.otherType(mirror, source);
  if (differences.length === 0) return { condition: copied };

  const dataKeys = differences
    .filter(({ part }) => part === "data" || part === "binaryData")
    .map(({ key }) => key);
  if (mirror.immutable && dataKeys.length > 0)
    return { condition: conditions.immutable(mirror, dataKeys), differences };
  const missingKeys = keysMissingFor(mirror.type, source.typeKeys);
  if (missingKeys.length > 0)
    return { condition: conditions.typeNeedsKeys(mirror, missingKeys), differences };
  return { action: { type: "update", source, mirror, differences }, condition: copied };
}

function isReserved(name: string, namespace: TargetNamespace): boolean {
  return namespace.own && name.startsWith("undrift-");
}
