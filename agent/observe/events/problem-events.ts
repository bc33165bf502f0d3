import { hasStatus } from "../../../shared/kube/errors";
import { describeRef, type ObjectRef, refKey } from "../../../shared/kube/objects";
import { compareStates, type Finding, isProblem, worstState } from "../../../shared/protocol/findings";
import {
  MAX_PROBLEMS,
  PROBLEM_EVENT_KEY,
  type Problem,
  type ProblemEvent,
} from "../../../shared/protocol/problem-event";
import { isAnsweredInEvent } from "../../../shared/protocol/tokens";
import { messageOf } from "../../../shared/util/text";
import type { Engine } from "../../engine/engine";
import { WorkQueue } from "../../engine/work-queue";
import type { KubeEvent } from "../../engine/write/event-recorder";
import { disclose } from "./disclosure";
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
const MAX_PER_WINDOW = 4;
const WINDOW_MS = 300_000;
const RETRY_MS = 30_000;
/** After a start, an old problem may be `pending` for a while before it is found again. */
const REDISCOVERY_MS = 30_000;

/** Records an Event when an object's problems begin, change or end, and never for a problem that stands. */
export class ProblemEvents {
  readonly #services: ProblemEventServices;
  readonly #lastingMs: number;
  readonly #announced: RecordedProblems;
  readonly #queue = new WorkQueue<ObjectRef>((object) => this.#review(object), 1);
  /** By finding id, since a finding that has gone no longer says what it was about. */
  readonly #troubled = new Map<string, ObjectRef>();
  readonly #requests = new Map<string, EventResyncRequest[]>();
  /** How many Events each object has had within the window. */
  readonly #spent = new Map<string, number>();
  #startedAt = 0;

  /** `lastingMs` is how long drift must last to be worth an Event. */
  constructor(services: ProblemEventServices, lastingMs: number) {
    const { findings, ledger, control, resyncs, stopping } = services;
    this.#services = services;
    this.#lastingMs = lastingMs;
    this.#announced = new RecordedProblems(services);

    findings.changed.listen((id) => this.#onFinding(id));
    resyncs.answered.listen(({ object, token }, { atStart, failed }) => {
      // A token stays on its object, and would be answered again at every start.
      if (atStart || !object.namespace || !isAnsweredInEvent(token)) return;
      const key = refKey(object);
      this.#requests.set(key, [...(this.#requests.get(key) ?? []), { token, failed }]);
      this.#queue.add(key, object);
    });
    control.pauseChanged.listen(() => this.#reviewAll());
    ledger.replaced.listen(() => this.#reviewAll());
    stopping.addEventListener("abort", () => this.#queue.stop());
  }

  /** Called once the first findings are in. */
  async start(): Promise<void> {
    this.#startedAt = Date.now();
    await this.#announced.load();
    this.#reviewAll();
    this.#queue.open();
  }

  #onFinding(id: string): void {
    const finding = this.#services.findings.get(id);
    const before = this.#troubled.get(id);
    const now = finding && this.#isNews(finding) ? finding.object : undefined;
    if (now) this.#troubled.set(id, now);
    else this.#troubled.delete(id);
    for (const object of [before, now]) if (object) this.#queue.addAfter(refKey(object), object, DEBOUNCE_MS);
  }

  /** The agent's own troubles are for its operator, who has the stream and the metrics. */
  #isNews({ state, feature, object: { namespace } }: Finding): boolean {
    const isOwn = feature === "agent" && namespace === this.#services.settings.ownNamespace;
    return isProblem(state) && namespace !== undefined && !isOwn;
  }

  #reviewAll(): void {
    for (const object of [...this.#announced.objects(), ...this.#troubled.values()])
      this.#queue.addAfter(refKey(object), object, DEBOUNCE_MS);
  }

  async #review(object: ObjectRef): Promise<void> {
    const key = refKey(object);
    const requests = this.#requests.get(key) ?? [];
    this.#requests.delete(key);
    try {
      for (const request of requests) await this.#answer(object, request);
      await this.#announceChange(object);
    } catch (error) {
      this.#services.log.warn("event not recorded", { object: describeRef(object), error: messageOf(error) });
    }
  }

  #findingsOn(object: ObjectRef): Finding[] {
    return this.#services.findings.mentioning(object).filter((one) => refKey(one.object) === refKey(object));
  }

  #announcedOf(object: ObjectRef): Promise<string[] | undefined> {
    const hasProblems = this.#findingsOn(object).some((one) => this.#isNews(one) && one.reason !== "Paused");
    return this.#announced.conditionsOn(object, hasProblems);
  }

  async #announceChange(object: ObjectRef): Promise<void> {
    const key = refKey(object);
    const later = (ms: number): void => this.#queue.addAfter(key, object, ms);
    const before = await this.#announcedOf(object);
    // With no record of what was said, every start would say it all again.
    if (!before) return;
    const findings = this.#findingsOn(object);
    // The stop button is pressed to stop writes, not to cause them.
    const news = findings.filter(
      (finding) =>
        this.#isNews(finding) && (finding.reason !== "Paused" || before.includes(conditionOf(finding))),
    );
    const problems = problemsOf(news);
    if (conditionsOf(problems).join() === before.join()) return;

    const untilLasting = ({ state, since }: Finding): number =>
      state === "drifted" ? Date.parse(since) + this.#lastingMs - Date.now() : 0;
    const waitMs =
      before.length === 0
        ? Math.min(...news.map(untilLasting))
        : findings.some(({ state }) => state === "pending")
          ? this.#startedAt + REDISCOVERY_MS - Date.now()
          : 0;
    if (waitMs > 0) return later(waitMs);
    if ((this.#spent.get(key) ?? 0) >= MAX_PER_WINDOW) return later(RETRY_MS);

    const outcome = await this.#send(object, { problems });
    if (outcome !== "held") this.#spend(key);
    if (outcome !== "done") later(RETRY_MS);
  }

  async #answer(object: ObjectRef, { token, failed }: EventResyncRequest): Promise<void> {
    // This opens the ledger, so that the answer is remembered too.
    await this.#announcedOf(object);
    const findings = this.#findingsOn(object);
    const problems = problemsOf(findings.filter((finding) => this.#isNews(finding)));
    // The answer on the stream also counts what depends on the object, in any namespace.
    const outcome = failed
      ? "error"
      : worstState((problems.length > 0 ? problems : findings).map(({ state }) => state));
    const calm = outcome === "pending" ? "on its way" : "no problem found";
    const condition = failed
      ? "the resync failed"
      : problems.map(({ summary }) => summary).join("; ") || calm;
    await this.#send(object, {
      problems,
      resync: { token, outcome, message: `${describeRef(object)}: ${condition}.` },
    });
  }

  async #send(object: ObjectRef, news: Omit<ProblemEvent, "at">): Promise<"done" | "held" | "failed"> {
    const { events, watches } = this.#services;
    const result = await events.send(eventOf({ ...object, uid: watches.metaOf(object)?.uid }, news));
    if (result.outcome === "held") return "held";
    // A refusal, as from a namespace that is being deleted, would come again, and be a write at rest.
    if (result.outcome === "failed" && !hasStatus(result.error, 400, 403, 404, 422)) return "failed";
    this.#announced.set(object, conditionsOf(news.problems));
    return "done";
  }

  #spend(key: string): void {
    const add = (amount: number): void => {
      const spent = (this.#spent.get(key) ?? 0) + amount;
      if (spent > 0) this.#spent.set(key, spent);
      else this.#spent.delete(key);
    };
    add(1);
    setTimeout(() => add(-1), WINDOW_MS).unref();
  }
}

function conditionOf({ feature, state, reason }: Problem): string {
  return `${feature} ${state} ${reason}`;
}

function conditionsOf(problems: readonly Problem[]): string[] {
  return problems.map(conditionOf).sort();
}

/** Each condition once, so that not even their number tells of other namespaces. */
function problemsOf(findings: readonly Finding[]): Problem[] {
  const byCondition = new Map(findings.map(disclose).map((problem) => [conditionOf(problem), problem]));
  return [...byCondition.values()]
    .sort((a, b) => compareStates(a.state, b.state) || conditionOf(a).localeCompare(conditionOf(b)))
    .slice(0, MAX_PROBLEMS);
}

function eventOf(object: KubeEvent["object"], { problems, resync }: Omit<ProblemEvent, "at">): KubeEvent {
  const at = new Date().toISOString();
  const bulletin = {
    at,
    problems: problems.map((problem) => ({ ...problem, since: problem.since || at })),
    resync,
  };
  const [worst] = problems;
  return {
    object,
    type: worst ? "Warning" : "Normal",
    reason: worst?.reason ?? (resync ? "Resynced" : "ProblemEnded"),
    message:
      problems.map(({ message }) => message).join(" ") ||
      (resync?.message ?? "Undrift no longer reports a problem with it."),
    labels: { [PROBLEM_EVENT_KEY]: "true" },
    annotations: { [PROBLEM_EVENT_KEY]: JSON.stringify(bulletin) },
  };
}
