import { qualifiedName } from "../../../kube/objects";
import { RELOADED, SOURCE_KINDS } from "../annotations";
import { digestOf } from "../model/content";
import type { ConfigDependency } from "../model/dependency-index";
import { formatMarker, type Marker } from "../model/marker";
import type { WorkloadProgress } from "../model/progress";
import { type ReloadRecord, UNKNOWN, type WorkloadRecord } from "../model/record";
import { comparableValueOf, reloaderStamps, type Stamp, stampedHash, stampKey } from "../model/stamps";
import { restarts } from "../restart-rules";
import {
  type BaselineContext,
  baselineOf,
  compareWithBaseline,
  otherStampsOf,
  type SkipReason,
  stampPrefix,
} from "./baseline";

export interface OwnRollout {
  /** The sources as they were when its new template arrived. */
  dependencies: readonly ConfigDependency[];
  oldTemplateHash: string | undefined;
}

export interface ReloadInput extends BaselineContext {
  /** The keyed digest that a marker written now would have. */
  digest: string;
  /** The last marker that reached the cluster. */
  marker: Marker | undefined;
  progress: WorkloadProgress;
  /** Whether a restart leaves its stamps on the workload's own template. */
  stampsTemplate: boolean;
  /** A rollout of the workload's own that has begun since the last plan. */
  ownRollout: OwnRollout | undefined;
  now: number;
}

export interface RecordUpdate {
  record: WorkloadRecord;
  /** The sources that call for a restart. */
  due: ConfigDependency[];
  /** Mirrors that someone has changed. The pods keep what they have until these are repaired. */
  awaitingRepair: ConfigDependency[];
  skipped: { dependency: ConfigDependency; reason: SkipReason | "OwnRollout" }[];
}

/** Baselines of deleted sources that only a pattern names. */
const MAX_REMEMBERED = 50;

/** The text that a marker's digest is made from. */
export function describeContents(dependencies: readonly ConfigDependency[]): string {
  return dependencies
    .flatMap(({ key, source, decision }) => (source && restarts(decision) ? `${key}=${source.content}` : []))
    .join();
}

/** Works out what is due. With no record, or another workload's, all that it sees is the baseline. */
export function updateRecord(stored: WorkloadRecord | undefined, input: ReloadInput): RecordUpdate {
  const known = stored && continues(stored, input) ? catchUp(stored, input) : undefined;
  const { uid } = input.workload.meta;
  const start = { ...(known ?? { count: input.marker?.count ?? 0, sources: {} }), uid };
  const { record, tookIn } = takeInOwnRollout(start, input);
  const plan = compareAll(record, input);
  // Pods that someone else's stamp restarts are followed like ours.
  const stamped = alreadyStamped(plan);
  const last = stamped.length > 0 ? begin(stamped, input) : plan.record.last;
  return {
    ...plan,
    record: followRollout({ ...plan.record, last }, input),
    skipped: [
      ...tookIn.map((dependency) => ({ dependency, reason: "OwnRollout" as const })),
      ...plan.skipped,
    ],
  };
}

/** The record once a restart for these causes has reached the cluster, or has been found needless. */
export function afterRestart(
  record: WorkloadRecord,
  causes: readonly ConfigDependency[],
  input: ReloadInput,
  restart?: { count: number; stamps: readonly Stamp[] },
): WorkloadRecord {
  const written = Object.fromEntries(
    ((input.stampsTemplate && restart?.stamps) || []).map((stamp) => [
      stampKey(stamp),
      comparableValueOf(stamp) ?? "",
    ]),
  );
  const workload = { ...input.workload, stamps: { ...input.workload.stamps, ...written } };
  const sources = { ...record.sources };
  for (const dependency of causes)
    sources[dependency.key] = baselineOf(dependency, { ...input, workload }, sources[dependency.key]);
  if (!restart) return { ...record, sources };

  const stamp = Object.entries(written).findLast(([, gist]) => gist !== "");
  return {
    ...record,
    count: restart.count,
    sources,
    last: { ...begin(causes, input), stamp: stamp && [stamp[0], digestOf(stamp[1])] },
    // A stamp that lasted until the next one ends the run of reverts.
    reverts: record.last?.stamp ? undefined : record.reverts,
  };
}

/** The same for every workload that a change reaches, also through mirrors. */
export function changeOf({ kind, name, source }: ConfigDependency, namespace: string | undefined): string {
  return digestOf(`${kind} ${qualifiedName(source?.mirrorOf ?? { namespace, name })} ${source?.content}`);
}

function alreadyStamped({ skipped }: RecordUpdate): ConfigDependency[] {
  return skipped.flatMap(({ dependency, reason }) => (reason === "AlreadyStamped" ? dependency : []));
}

function begin(causes: readonly ConfigDependency[], { workload, now }: ReloadInput): ReloadRecord {
  return {
    causes: causes.map(({ key }) => key),
    at: now,
    phase: "rolling",
    shape: workload.templateHash,
    changes: causes.map((dependency) => changeOf(dependency, workload.meta.namespace)),
  };
}

/** A Job is restarted by creating it again, so its successor has another UID and the next marker. */
function continues(record: WorkloadRecord, { workload, marker }: ReloadInput): boolean {
  return record.uid === workload.meta.uid || (workload.kind === "Job" && marker?.count === record.count + 1);
}

/** Takes in a restart that reached the cluster but not the ledger. */
function catchUp(record: WorkloadRecord, input: ReloadInput): WorkloadRecord {
  const { marker, digest, dependencies, workload, settings, now } = input;
  if (!marker || marker.count <= record.count) return record;

  const plan = compareAll(record, input);
  if (marker.digest === digest) {
    const causes = [...plan.due, ...alreadyStamped(plan)];
    const token = { name: RELOADED, value: formatMarker(marker) };
    const stamps = [
      ...reloaderStamps({ workload, causes, strategy: settings.strategy, now }),
      ...(workload.stamps[RELOADED] === token.value ? [token] : []),
    ];
    return afterRestart(record, causes, input, { count: marker.count, stamps });
  }

  // The sources have changed since. If they are back at their baselines, the pods still run what came between.
  const watched = dependencies.filter(({ source, decision }) => source && restarts(decision));
  const restamped = watched.filter(
    (dependency) =>
      stampPrefix(stampedHash(workload, dependency, settings.strategy)) !==
      record.sources[dependency.key]?.stamp,
  );
  const outdated = restamped.filter(
    (dependency) => stampedHash(workload, dependency, settings.strategy) !== dependency.source?.hash,
  );
  const sources = { ...record.sources };
  for (const dependency of outdated.length > 0 || plan.due.length > 0 ? outdated : watched) {
    sources[dependency.key] = {
      content: UNKNOWN,
      otherStamps: otherStampsOf(dependency, input),
      stamp: stampPrefix(stampedHash(workload, dependency, settings.strategy)),
    };
  }
  return { ...record, count: marker.count, sources };
}

function takeInOwnRollout(
  record: WorkloadRecord,
  input: ReloadInput,
): { record: WorkloadRecord; tookIn: ConfigDependency[] } {
  const { dependencies = [], oldTemplateHash } = input.ownRollout ?? {};
  const sources = { ...record.sources };
  const tookIn: ConfigDependency[] = [];
  for (const dependency of dependencies) {
    const before = sources[dependency.key];
    if (!before) continue;
    if (compareWithBaseline(dependency, before, input, false).outcome === "due") tookIn.push(dependency);
    sources[dependency.key] = baselineOf(dependency, input, before);
  }
  const last = tookIn.length > 0 ? { ...begin(tookIn, input), oldShape: oldTemplateHash } : record.last;
  return { record: { ...record, sources, last }, tookIn };
}

function compareAll(record: WorkloadRecord, input: ReloadInput): RecordUpdate {
  const { workload, settings, dependencies } = input;
  const entries = SOURCE_KINDS.map((kind) => (settings.follows[kind] ? workload.rules[kind].patterns : []));
  const patterns = entries.flat().length > 0 ? digestOf(JSON.stringify(entries)) : undefined;
  const plan: RecordUpdate = {
    record: { ...record, patterns, sources: {} },
    due: [],
    awaitingRepair: [],
    skipped: [],
  };

  let remembered = 0;
  for (const dependency of dependencies) {
    const { baseline, outcome } = compareWithBaseline(
      dependency,
      record.sources[dependency.key],
      input,
      patterns === record.patterns,
    );
    const surplus =
      !dependency.source && !dependency.reference && outcome === undefined && ++remembered > MAX_REMEMBERED;
    if (baseline && !surplus) plan.record.sources[dependency.key] = baseline;
    if (outcome === "due") plan.due.push(dependency);
    else if (outcome === "awaits-repair") plan.awaitingRepair.push(dependency);
    else if (outcome) plan.skipped.push({ dependency, reason: outcome.skipped });
  }
  return plan;
}

/** Notes that the last reload has finished, or that its stamp is gone. A stamp is never written twice. */
function followRollout(record: WorkloadRecord, { workload, progress, now }: ReloadInput): WorkloadRecord {
  let { last, reverts } = record;
  if (!last) return record;

  const sameTemplate = workload.templateHash === last.shape;
  if (last.stamp && digestOf(workload.stamps[last.stamp[0]] ?? "") !== last.stamp[1]) {
    // The old template is back, and with it the old pods, if any were left.
    if (sameTemplate) reverts = { count: (reverts?.count ?? 0) + 1, by: workload.lastManager };
    last = {
      ...last,
      stamp: undefined,
      phase: sameTemplate && last.phase === "rolling" ? "undone" : last.phase,
    };
  }
  if (last.phase === "rolling" && workload.templateHash === last.oldShape) {
    last = { ...last, phase: "undone", shape: workload.templateHash };
  } else if (last.phase === "undone" && !sameTemplate) {
    last = { ...last, phase: "rolling", at: now, oldShape: last.shape };
  }
  if (last.phase === "rolling" && progress.state === "complete") {
    last = { ...last, phase: "done", changes: undefined };
  }
  return { ...record, last, reverts };
}
