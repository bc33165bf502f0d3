import { hasStatus } from "../../../shared/kube/errors";
import { describeRef, type ObjectRef, refKey } from "../../../shared/kube/objects";
import { compareStates, type Finding, isProblem, worstState } from "../../../shared/protocol/findings";
import {
  MAX_PROBLEMS,
  PROBLEM_EVENT_KEY,
  type Problem,
  type ProblemEvent,
} from "../../../shared/protocol/problem-event";
import type { Reason } from "../../../shared/protocol/reasons";
import { isAnsweredInEvent } from "../../../shared/protocol/tokens";
import { messageOf } from "../../../shared/util/text";
import type { Engine } from "../../engine/engine";
import type { Feature } from "../../engine/feature";
import { WorkQueue } from "../../engine/work-queue";
import type { KubeEvent } from "../../engine/write/event-recorder";
import { disclose } from "./disclosure";
import { EventLimits } from "./event-limits";
import { RecordedProblems } from "./recorded-problems";

interface EventResyncRequest {
  token: string;
  failed: boolean;
}

type ProblemEventServices = Pick<
  Engine,
  | "client"
  | "findings"
  | "events"
  | "ledger"
  | "watches"
  | "control"
  | "resyncs"
  | "settings"
  | "log"
  | "stopping"
>;

/** Findings that change together give one Event. */
const DEBOUNCE_MS = 200;
/** Of the resyncs of one object that wait for their answer, the oldest are dropped. */
const MAX_WAITING_ANSWERS = 10;
/** One at a time in a namespace, so that each sees the limits and refusals that the one before it met. */
const CONCURRENCY = { workers: 8, perNamespace: 1 };
const RETRY_MS = 30_000;
/** After a start, an old problem may be `pending` for a while before it is found again. */
const REDISCOVERY_MS = 30_000;

/**
 * Records an Event when an object's problems begin, change or end. An unchanged problem gets no further
 * Event.
 */
export class ProblemEvents {
  readonly #services: ProblemEventServices;
  readonly #lastingMs: number;
  readonly #features: readonly Feature[];
  readonly #recorded: RecordedProblems;
  readonly #limits: EventLimits;
  readonly #queue = new WorkQueue<ObjectRef>((object) => this.#reconcile(object), CONCURRENCY);
  /**
   * The object of each problem finding, by id. It is kept because a removed finding can no longer be looked
   * up.
   */
  readonly #objectsByFinding = new Map<string, ObjectRef>();
  readonly #requests = new Map<string, EventResyncRequest[]>();
  #startedAt = 0;

  /** `lastingMs` is how long drift must last to be worth an Event. */
  constructor(services: ProblemEventServices, lastingMs: number, features: readonly Feature[]) {
    const { findings, ledger, control, resyncs, stopping } = services;
    this.#services = services;
    this.#lastingMs = lastingMs;
    this.#features = features;
    this.#recorded = new RecordedProblems(services);
    this.#limits = new EventLimits(services.watches);

    findings.changed.listen((id) => this.#onFinding(id));
    resyncs.answered.listen(({ object, token }, { atStart, failed }) => {
      // A token stays on its object, so without `atStart` it would be answered again at every start.
      if (atStart || !object.namespace || !isAnsweredInEvent(token)) return;
      const key = refKey(object);
      this.#requests.set(
        key,
        [...(this.#requests.get(key) ?? []), { token, failed }].slice(-MAX_WAITING_ANSWERS),
      );
      this.#queue.add(key, object);
    });
    control.pauseChanged.listen((namespace) => this.#enqueueAll(namespace));
    ledger.replaced.listen(() => this.#enqueueAll());
    stopping.addEventListener("abort", () => this.#queue.stop());
  }

  /** Call this once the first findings are published. */
  async start(): Promise<void> {
    this.#startedAt = Date.now();
    await this.#recorded.load();
    this.#enqueueAll();
    this.#queue.open();
  }

  #onFinding(id: string): void {
    const finding = this.#services.findings.get(id);
    const before = this.#objectsByFinding.get(id);
    const now = finding && this.#needsEvent(finding) ? finding.object : undefined;
    if (now) this.#objectsByFinding.set(id, now);
    else this.#objectsByFinding.delete(id);
    for (const object of [before, now]) if (object) this.#queue.addAfter(refKey(object), object, DEBOUNCE_MS);
  }

  /** The agent's own problems get no Event. Its operator has the stream and the metrics. */
  #needsEvent({ state, feature, object: { namespace } }: Finding): boolean {
    const isOwn = feature === "agent" && namespace === this.#services.settings.ownNamespace;
    return isProblem(state) && namespace !== undefined && !isOwn;
  }

  #enqueueAll(namespace?: string): void {
    for (const object of [...this.#recorded.objects(), ...this.#objectsByFinding.values()]) {
      if (namespace === undefined || object.namespace === namespace)
        this.#queue.addAfter(refKey(object), object, DEBOUNCE_MS);
    }
  }

  async #reconcile(object: ObjectRef): Promise<void> {
    const key = refKey(object);
    const requests = this.#requests.get(key) ?? [];
    this.#requests.delete(key);
    try {
      for (const request of requests) await this.#answerResync(object, request);
      await this.#recordChange(object);
    } catch (error) {
      this.#services.log.warn("event not recorded", { object: describeRef(object), error: messageOf(error) });
    }
  }

  #findingsOn(object: ObjectRef): Finding[] {
    return this.#services.findings.mentioning(object).filter((one) => refKey(one.object) === refKey(object));
  }

  #recordedConditions(object: ObjectRef): Promise<string[] | undefined> {
    const hasProblems = this.#findingsOn(object).some(
      (one) => this.#needsEvent(one) && one.reason !== "Paused",
    );
    return this.#recorded.conditionsOn(object, hasProblems);
  }

  async #recordChange(object: ObjectRef): Promise<void> {
    const key = refKey(object);
    const requeueAfter = (ms: number): void => this.#queue.addAfter(key, object, ms);
    const before = await this.#recordedConditions(object);
    // Without the ledger's record of earlier Events, every start would repeat them.
    if (!before) return;
    const findings = this.#findingsOn(object);
    // A pause must not cause a write, so `Paused` counts only if an Event has already reported it.
    const reportable = findings.filter(
      (finding) =>
        this.#needsEvent(finding) && (finding.reason !== "Paused" || before.includes(conditionOf(finding))),
    );
    const problems = problemsOf(reportable, this.#features);
    if (conditionsOf(problems).join() === before.join()) return;

    const untilLasting = ({ state, since }: Finding): number =>
      state === "drifted" ? Date.parse(since) + this.#lastingMs - Date.now() : 0;
    const waitMs =
      before.length === 0
        ? Math.min(...reportable.map(untilLasting))
        : findings.some(({ state }) => state === "pending")
          ? this.#startedAt + REDISCOVERY_MS - Date.now()
          : 0;
    if (waitMs > 0) return requeueAfter(waitMs);
    if (this.#limits.isClosed(object)) return this.#recorded.set(object, conditionsOf(problems));
    if (!this.#limits.hasRoom(object)) return requeueAfter(RETRY_MS);

    const outcome = await this.#send(object, { problems });
    if (outcome !== "held") this.#limits.count(object);
    if (outcome !== "done") requeueAfter(RETRY_MS);
  }

  async #answerResync(object: ObjectRef, { token, failed }: EventResyncRequest): Promise<void> {
    // This opens the ledger, so that the answer is remembered too.
    await this.#recordedConditions(object);
    const findings = this.#findingsOn(object);
    const problems = problemsOf(
      findings.filter((finding) => this.#needsEvent(finding)),
      this.#features,
    );
    // The outcome is computed again here, because the one on the stream includes dependents in other
    // namespaces.
    const outcome = failed
      ? "error"
      : worstState((problems.length > 0 ? problems : findings).map(({ state }) => state));
    const noProblem = outcome === "pending" ? "on its way" : "no problem found";
    const condition = failed
      ? "the resync failed"
      : problems.map(({ summary }) => summary).join("; ") || noProblem;
    await this.#send(object, {
      problems,
      resync: { token, outcome, message: `${describeRef(object)}: ${condition}.` },
    });
  }

  async #send(object: ObjectRef, content: Omit<ProblemEvent, "at">): Promise<"done" | "held" | "failed"> {
    const { events, watches } = this.#services;
    const result = await events.send(eventOf({ ...object, uid: watches.metaOf(object)?.uid }, content));
    if (result.outcome === "held") return "held";
    if (result.outcome === "failed") this.#limits.noteFailure(object, result.error);
    // A refusal, such as that of a terminating namespace, is not retried: it would come again and again.
    if (result.outcome === "failed" && !hasStatus(result.error, 400, 403, 404, 422)) return "failed";
    this.#recorded.set(object, conditionsOf(content.problems));
    return "done";
  }
}

function conditionOf({ feature, state, reason }: Problem): string {
  return `${feature} ${state} ${reason}`;
}

function conditionsOf(problems: readonly Problem[]): string[] {
  return problems.map(conditionOf).sort();
}

/** Lists each condition once, so that the number of entries reveals nothing about other namespaces. */
function problemsOf(findings: readonly Finding[], features: readonly Feature[]): Problem[] {
  const problems = findings.map((finding) => disclose(finding, features));
  const byCondition = new Map(problems.map((problem) => [conditionOf(problem), problem]));
  return [...byCondition.values()]
    .sort((a, b) => compareStates(a.state, b.state) || conditionOf(a).localeCompare(conditionOf(b)))
    .slice(0, MAX_PROBLEMS);
}

function eventOf(object: KubeEvent["object"], { problems, resync }: Omit<ProblemEvent, "at">): KubeEvent {
  const at = new Date().toISOString();
  const payload = {
    at,
    problems: problems.map((problem) => ({ ...problem, since: problem.since || at })),
    resync,
  };
  const [worst] = problems;
  return {
    object,
    type: worst ? "Warning" : "Normal",
    // A finding keeps its reason as text, as on the stream. This agent's own all come from the catalogue.
    reason: (worst?.reason as Reason | undefined) ?? (resync ? "Resynced" : "ProblemEnded"),
    message:
      problems.map(({ message }) => message).join(" ") ||
      (resync?.message ?? "Undrift no longer reports a problem with it."),
    labels: { [PROBLEM_EVENT_KEY]: "true" },
    annotations: { [PROBLEM_EVENT_KEY]: JSON.stringify(payload) },
  };
}
