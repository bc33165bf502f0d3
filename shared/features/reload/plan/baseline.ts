import type { ReloadSettings } from "../../../../agent/reload/settings";
import { contentOfKeys, digestOf } from "../model/content";
import type { ConfigDependency } from "../model/dependency-index";
import { ABSENT, type Baseline, DELETED } from "../model/record";
import type { Source } from "../model/source";
import { stampedHash, variableName } from "../model/stamps";
import type { Workload } from "../model/workload";
import { type Decision, restarts } from "../restart-rules";

export interface Context {
  workload: Workload;
  links: readonly ConfigDependency[];
  settings: Pick<ReloadSettings, "strategy" | "onCreate" | "onDelete" | "follows">;
}

/** Why a change restarts nothing. */
export type PassedOver = Decision | "Created" | "FirstMount" | "UnusedKeys" | "AlreadyStamped";

export interface Comparison {
  /** What to store. It moves on only for a change that needs no restart. */
  baseline: Baseline | undefined;
  outcome?: "due" | "awaits-repair" | { passedOver: PassedOver };
}

const STAMP_PREFIX = 8;

/** The baseline of pods that start now. */
export function baselineOf(
  link: ConfigDependency,
  { workload, settings }: Context,
  before?: Baseline,
): Baseline {
  const { source, reference, decision, mirrorInSync } = link;
  const otherStamps = otherStampsOf(link, { workload, settings });
  if (!source) {
    if (!before || before.content === ABSENT) return { content: ABSENT };
    return settings.onDelete ? { content: DELETED, otherStamps } : before;
  }
  // A source that is named is wanted whole, since the program may read it from the API server.
  const keys = workload.usedKeysOnly && decision !== "Named" ? reference?.keys : undefined;
  return {
    content: source.content,
    used: keys && [digestOf(keys.join()), contentOfKeys(source, (key) => keys.includes(key))],
    stamp: stampPrefix(stampedHash(workload, link, settings.strategy)),
    otherStamps,
    muted: restarts(decision) ? undefined : true,
    mirrored: mirrorInSync || (source.mirrorOf && before?.mirrored) || undefined,
  };
}

export function stampPrefix(hash: string | undefined): string | undefined {
  return hash?.slice(0, STAMP_PREFIX);
}

/** Reloader may run, or have run, with another strategy than ours. */
export function otherStampsOf(
  link: ConfigDependency,
  { workload, settings }: Omit<Context, "links">,
): string[] | undefined {
  const stamps = (["env-vars", "annotations"] as const)
    .filter((strategy) => strategy !== settings.strategy)
    .flatMap((strategy) => stampPrefix(stampedHash(workload, link, strategy)) ?? []);
  return stamps.length > 0 ? stamps : undefined;
}

/** `samePatterns` says that the workload would have had a baseline for any source that its patterns match. */
export function compare(
  link: ConfigDependency,
  before: Baseline | undefined,
  context: Context,
  samePatterns: boolean,
): Comparison {
  if (link.decision === "SourceKindOff") return { baseline: undefined };
  if (!link.source) return compareAbsent(link, before, context);
  if (before && before.content !== ABSENT) return comparePresent(link, link.source, before, context);

  const created =
    link.kind !== "SecretProviderClass" && (before !== undefined || (samePatterns && !link.reference));
  if (created && context.settings.onCreate && restarts(link.decision))
    return { baseline: before, outcome: "due" };
  const baseline = baselineOf(link, context);
  if (created) return { baseline, outcome: { passedOver: "Created" } };
  return { baseline: { ...baseline, doubted: stampDiffers(baseline, link.source) } };
}

function stampDiffers({ stamp }: Baseline, { hash }: Source): true | undefined {
  return (stamp !== undefined && stamp !== stampPrefix(hash)) || undefined;
}

function compareAbsent(
  link: ConfigDependency,
  before: Baseline | undefined,
  { workload, settings }: Context,
): Comparison {
  if (!before) return { baseline: { content: ABSENT } };
  const existed = before.content !== ABSENT && before.content !== DELETED;
  // Its `match` annotation went with it.
  const wanted = !before.muted && (restarts(link.decision) || link.decision === "NoMatch");
  const removable = settings.strategy !== "env-vars" || stampedHash(workload, link, "env-vars") !== undefined;
  const due = settings.onDelete && link.kind !== "SecretProviderClass" && existed && wanted && removable;
  return { baseline: before, outcome: due ? "due" : undefined };
}

function comparePresent(
  link: ConfigDependency,
  source: Source,
  before: Baseline,
  context: Context,
): Comparison {
  const now = baselineOf(link, context, before);
  const passOver = (passedOver: PassedOver): Comparison => ({ baseline: now, outcome: { passedOver } });
  if (before.content === now.content)
    return { baseline: { ...now, doubted: before.doubted && stampDiffers(now, source) } };
  if (!restarts(link.decision)) return passOver(link.decision);
  // A provider may give each pod a version of its own, and each restart would then call for the next.
  if (source.firstMount) return passOver("FirstMount");
  if (before.mirrored && link.mirrorInSync === false) return { baseline: before, outcome: "awaits-repair" };
  if (now.used && now.used.join() === before.used?.join()) return passOver("UnusedKeys");
  // A stamp that was there before the change is from an earlier time that the source held this content.
  const holdsHash = ({ stamp, otherStamps = [] }: Baseline): boolean =>
    [stamp, ...otherStamps].includes(stampPrefix(source.hash));
  const isStamped = holdsHash(now) && !holdsHash(before);
  return isStamped && !sharesVariable(link, context)
    ? passOver("AlreadyStamped")
    : { baseline: before, outcome: "due" };
}

/** The stamp of `a.b` may have been written for `a-b`. */
function sharesVariable(link: ConfigDependency, { links }: Context): boolean {
  return links.some((other) => other.key !== link.key && variableName(other) === variableName(link));
}
