import { isSameObject, type ObjectRef } from "../../shared/kube/objects";
import type { Finding } from "../../shared/protocol/findings";
import type { Reason } from "../../shared/protocol/reasons";
import { entryOf } from "../../shared/util/maps";
import {
  describeFailures,
  describeRecovery,
  isFailure,
  keyOf,
  type Notification,
  type Subject,
  subjectsOf,
} from "./incidents";

interface Incident {
  subject: Subject;
  /** By id, the findings that keep it from being well. */
  findings: Map<string, Finding>;
  /** The last message about it said that it fails. */
  isAnnounced: boolean;
  /** The present run of failures. A gap shorter than `afterMs` does not end it, so a crash loop is one run. */
  run?: { since: number; lastAt: number; isNews: boolean };
  /** Its last failures. */
  failures: readonly Finding[];
  wellSince?: number;
}

export interface TrackerLookup {
  mentioning(object: ObjectRef): Finding[];
  exists(object: ObjectRef): boolean;
}

/** Such a finding replaces a workload's own, and does not say which changes it is behind on. */
const UNKNOWN: readonly string[] = [
  "Forbidden",
  "InternalError",
  "LedgerUnavailable",
  "Loading",
] satisfies Reason[];

/** Groups findings by subject, and decides which messages are due. It does no I/O. */
export class IncidentTracker {
  readonly #afterMs: number;
  readonly #lookup: TrackerLookup;
  readonly #incidents = new Map<string, Incident>();
  readonly #byFinding = new Map<string, Incident[]>();

  constructor(afterMs: number, lookup: TrackerLookup) {
    this.#afterMs = afterMs;
    this.#lookup = lookup;
  }

  /** `finding` is undefined if it was removed. */
  observe(id: string, finding: Finding | undefined): void {
    for (const incident of this.#byFinding.get(id) ?? []) incident.findings.delete(id);
    this.#byFinding.delete(id);
    const incidents = finding ? subjectsOf(finding).map((subject) => this.#incidentOf(subject)) : [];
    if (!finding || incidents.length === 0) return;
    for (const incident of incidents) incident.findings.set(id, finding);
    this.#byFinding.set(id, incidents);
  }

  /** Call this for each message that was delivered, also by an earlier agent. */
  setAnnounced(subject: Subject, isAnnounced: boolean): void {
    const incident = this.#incidentOf(subject);
    incident.isAnnounced = isAnnounced;
    if (incident.run) incident.run.isNews = false;
  }

  /** Call this about once a second. A message stays due until `setAnnounced`, or until it is no longer true. */
  due(now: number): Notification[] {
    return [...this.#incidents].flatMap(([key, incident]) => {
      const notification = this.#advance(incident, now);
      if (!incident.isAnnounced && !incident.run && incident.findings.size === 0) this.#incidents.delete(key);
      return notification ?? [];
    });
  }

  #advance(incident: Incident, now: number): Notification | undefined {
    const { subject, findings, isAnnounced } = incident;
    const failures = [...findings.values()].filter((one) => isFailure(one) && !this.#isPartOfChange(one));
    if (failures.length > 0) {
      // What an earlier agent announced is found again after a start, and is no news.
      const isNews = !isAnnounced || incident.failures.length > 0;
      incident.run = { since: now, isNews, ...incident.run, lastAt: now };
      Object.assign(incident, { failures, wellSince: undefined });
      const isDue = incident.run.isNews && now - incident.run.since >= this.#afterMs;
      return isDue ? describeFailures(subject, failures) : undefined;
    }

    if (incident.run && now - incident.run.lastAt >= this.#afterMs) incident.run = undefined;
    const isWell = findings.size === 0 && !incident.failures.some((one) => this.#has(one.object, isUnknown));
    incident.wellSince = isWell ? (incident.wellSince ?? now) : undefined;
    const isDue = isAnnounced && now - (incident.wellSince ?? Number.POSITIVE_INFINITY) >= this.#afterMs;
    return isDue ? describeRecovery(subject, !this.#lookup.exists(subject.object)) : undefined;
  }

  /** A reload by eviction that halts is reported by both features, and counts for its change alone. */
  #isPartOfChange({ feature, object }: Finding): boolean {
    const isStalled = (one: Finding): boolean => one.firstSources !== undefined && isFailure(one);
    return feature === "rollout" && this.#has(object, isStalled);
  }

  #has(object: ObjectRef, fits: (finding: Finding) => boolean): boolean {
    return this.#lookup.mentioning(object).some((one) => isSameObject(one.object, object) && fits(one));
  }

  #incidentOf({ type, object }: Subject): Incident {
    return entryOf(this.#incidents, keyOf({ type, object }), () => ({
      subject: { type, object },
      findings: new Map(),
      isAnnounced: false,
      failures: [],
    }));
  }
}

function isUnknown({ reason, state }: Finding): boolean {
  return state !== "inactive" && UNKNOWN.includes(reason);
}
