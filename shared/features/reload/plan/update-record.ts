import { qualifiedName } from "../../../kube/objects";
import { RELOADED, SOURCE_KINDS } from "../annotations";
import { digestOf } from "../model/content";
import type { ConfigDependency } from "../model/dependency-index";
import { formatMarker, type Marker } from "../model/marker";
import type { Progress } from "../model/progress";
import { type Reload, UNKNOWN, type WorkloadRecord } from "../model/record";
import { gistOf, placeOf, reloaderStamps, type Stamp, stampedHash } from "../model/stamps";
import { restarts } from "../restart-rules";
import { baselineOf, type Context, compare, otherStampsOf, type PassedOver, stampPrefix } from "./baseline";

export interface OwnRollout {
  /** The sources as they were when its new template arrived. */
  links: readonly ConfigDependency[];
  oldShape: string | undefined;
}

export interface Situation extends Context {
  /** The keyed digest that a marker written now would have. */
  digest: string;
  /** The last marker that reached the cluster. */
  marker: Marker | undefined;
  progress: Progress;
  /** Whether a restart leaves its stamps on the workload's own template. */
  stampsTemplate: boolean;
  /** A rollout of the workload's own that has begun since the last plan. */
  ownRollout: OwnRollout | undefined;
  now: number;
}

export interface Plan {
  record: WorkloadRecord;
  /** The sources that call for a restart. */
  due: ConfigDependency[];
  /** Mirrors that someone has changed. The pods keep what they have until these are repaired. */
  awaitingRepair: ConfigDependency[];
  passedOver: { link: ConfigDependency; reason: PassedOver | "OwnRollout" }[];
}

/** Baselines of deleted sources that only a pattern names. */
const MAX_REMEMBERED = 50;

/** The text that a marker's digest is made from. */
export function describeContents(links: readonly ConfigDependency[]): string {
  return links
    .flatMap(({ key, source, decision }) => (source && restarts(decision) ? `${key}=${source.content}` : []))
    .join();
}

/** Works out what is due. With no record, or another workload's, all that it sees is the baseline. */
export function planReload(stored: WorkloadRecord | undefined, situation: Situation): Plan {
  const known = stored && continues(stored, situation) ? catchUp(stored, situation) : undefined;
  const { uid } = situation.workload.meta;
  const start = { ...(known ?? { count: situation.marker?.count ?? 0, sources: {} }), uid };
  const { record, tookIn } = takeInOwnRollout(start, situation);
  const plan = compareAll(record, situation);
  // Pods that someone else's stamp restarts are followed like ours.
  const stamped = alreadyStamped(plan);
  const last = stamped.length > 0 ? begin(stamped, situation) : plan.record.last;
  return {
    ...plan,
    record: followRollout({ ...plan.record, last }, situation),
    passedOver: [...tookIn.map((link) => ({ link, reason: "OwnRollout" as const })), ...plan.passedOver],
  };
}

/** The record once a restart for these causes has reached the cluster, or has been found needless. */
export function afterRestart(
  record: WorkloadRecord,
  causes: readonly ConfigDependency[],
  situation: Situation,
  restart?: { count: number; stamps: readonly Stamp[] },
): WorkloadRecord {
  const written = Object.fromEntries(
    ((situation.stampsTemplate && restart?.stamps) || []).map((stamp) => [
      placeOf(stamp),
      gistOf(stamp) ?? "",
    ]),
  );
  const workload = { ...situation.workload, stamps: { ...situation.workload.stamps, ...written } };
  const sources = { ...record.sources };
  for (const link of causes)
    sources[link.key] = baselineOf(link, { ...situation, workload }, sources[link.key]);
  if (!restart) return { ...record, sources };

  const stamp = Object.entries(written).findLast(([, gist]) => gist !== "");
  return {
    ...record,
    count: restart.count,
    sources,
    last: { ...begin(causes, situation), stamp: stamp && [stamp[0], digestOf(stamp[1])] },
    // A stamp that lasted until the next one ends the run of reverts.
    reverts: record.last?.stamp ? undefined : record.reverts,
  };
}

/** The same for every workload that a change reaches, also through mirrors. */
export function changeOf({ kind, name, source }: ConfigDependency, namespace: string | undefined): string {
  return digestOf(`${kind} ${qualifiedName(source?.mirrorOf ?? { namespace, name })} ${source?.content}`);
}

function alreadyStamped({ passedOver }: Plan): ConfigDependency[] {
  return passedOver.flatMap(({ link, reason }) => (reason === "AlreadyStamped" ? link : []));
}

function begin(causes: readonly ConfigDependency[], { workload, now }: Situation): Reload {
  return {
    causes: causes.map(({ key }) => key),
    at: now,
    phase: "rolling",
    shape: workload.shape,
    changes: causes.map((link) => changeOf(link, workload.meta.namespace)),
  };
}

/** A Job is restarted by creating it again, so its successor has another UID and the next marker. */
function continues(record: WorkloadRecord, { workload, marker }: Situation): boolean {
  return record.uid === workload.meta.uid || (workload.kind === "Job" && marker?.count === record.count + 1);
}

/** Takes in a restart that reached the cluster but not the ledger. */
function catchUp(record: WorkloadRecord, situation: Situation): WorkloadRecord {
  const { marker, digest, links, workload, settings, now } = situation;
  if (!marker || marker.count <= record.count) return record;

  const plan = compareAll(record, situation);
  if (marker.digest === digest) {
    const causes = [...plan.due, ...alreadyStamped(plan)];
    const token = { name: RELOADED, value: formatMarker(marker) };
    const stamps = [
      ...reloaderStamps({ workload, causes, strategy: settings.strategy, now }),
      ...(workload.stamps[RELOADED] === token.value ? [token] : []),
    ];
    return afterRestart(record, causes, situation, { count: marker.count, stamps });
  }

  // The sources have changed since. If they are back at their baselines, the pods still run what came between.
  const watched = links.filter(({ source, decision }) => source && restarts(decision));
  const restamped = watched.filter(
    (link) => stampPrefix(stampedHash(workload, link, settings.strategy)) !== record.sources[link.key]?.stamp,
  );
  const outdated = restamped.filter(
    (link) => stampedHash(workload, link, settings.strategy) !== link.source?.hash,
  );
  const sources = { ...record.sources };
  for (const link of outdated.length > 0 || plan.due.length > 0 ? outdated : watched) {
    sources[link.key] = {
      content: UNKNOWN,
      otherStamps: otherStampsOf(link, situation),
      stamp: stampPrefix(stampedHash(workload, link, settings.strategy)),
    };
  }
  return { ...record, count: marker.count, sources };
}

function takeInOwnRollout(
  record: WorkloadRecord,
  situation: Situation,
): { record: WorkloadRecord; tookIn: ConfigDependency[] } {
  const { links = [], oldShape } = situation.ownRollout ?? {};
  const sources = { ...record.sources };
  const tookIn: ConfigDependency[] = [];
  for (const link of links) {
    const before = sources[link.key];
    if (!before) continue;
    if (compare(link, before, situation, false).outcome === "due") tookIn.push(link);
    sources[link.key] = baselineOf(link, situation, before);
  }
  const last = tookIn.length > 0 ? { ...begin(tookIn, situation), oldShape } : record.last;
  return { record: { ...record, sources, last }, tookIn };
}

function compareAll(record: WorkloadRecord, situation: Situation): Plan {
  const { workload, settings, links } = situation;
  const entries = SOURCE_KINDS.map((kind) => (settings.follows[kind] ? workload.rules[kind].patterns : []));
  const patterns = entries.flat().length > 0 ? digestOf(JSON.stringify(entries)) : undefined;
  const plan: Plan = {
    record: { ...record, patterns, sources: {} },
    due: [],
    awaitingRepair: [],
    passedOver: [],
  };

  let remembered = 0;
  for (const link of links) {
    const { baseline, outcome } = compare(
      link,
      record.sources[link.key],
      situation,
      patterns === record.patterns,
    );
    const surplus = !link.source && !link.reference && outcome === undefined && ++remembered > MAX_REMEMBERED;
    if (baseline && !surplus) plan.record.sources[link.key] = baseline;
    if (outcome === "due") plan.due.push(link);
    else if (outcome === "awaits-repair") plan.awaitingRepair.push(link);
    else if (outcome) plan.passedOver.push({ link, reason: outcome.passedOver });
  }
  return plan;
}

/** Notes that the last reload has finished, or that its stamp is gone. A stamp is never written twice. */
function followRollout(record: WorkloadRecord, { workload, progress, now }: Situation): WorkloadRecord {
  let { last, reverts } = record;
  if (!last) return record;

  const sameShape = workload.shape === last.shape;
  if (last.stamp && digestOf(workload.stamps[last.stamp[0]] ?? "") !== last.stamp[1]) {
    // The old template is back, and with it the old pods, if any were left.
    if (sameShape) reverts = { count: (reverts?.count ?? 0) + 1, by: workload.author };
    last = {
      ...last,
      stamp: undefined,
      phase: sameShape && last.phase === "rolling" ? "undone" : last.phase,
    };
  }
  if (last.phase === "rolling" && workload.shape === last.oldShape) {
    last = { ...last, phase: "undone", shape: workload.shape };
  } else if (last.phase === "undone" && !sameShape) {
    last = { ...last, phase: "rolling", at: now, oldShape: last.shape };
  }
  if (last.phase === "rolling" && progress.state === "complete") {
    last = { ...last, phase: "done", changes: undefined };
  }
  return { ...record, last, reverts };
}
