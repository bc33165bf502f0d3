import * as v from "valibot";
import { FEATURES } from "../../../features/index";
import { RELOADER_KEYS } from "../../../features/reload/annotations";
import { ROLLOUT, ROLLOUT_ALLOW_DOWNTIME } from "../../../features/rollout/annotations";
import { type KubeObject, ObjectRef, refKey } from "../../../kube/objects";
import { type Finding, isProblem } from "../../../protocol/findings";
import { withDerivedFields } from "../../../protocol/legacy-adapter";
import type { ResyncAnswer } from "../../../protocol/messages";
import { PROBLEM_EVENT_KEY, ProblemEvent } from "../../../protocol/problem-event";
import { NO_RATES } from "../../../protocol/rates";
import { AgentStatus, KEPT_RESYNC_ANSWERS } from "../../../protocol/status";

const Event = v.object({
  metadata: v.object({
    namespace: v.string(),
    creationTimestamp: v.string(),
    annotations: v.object({ [PROBLEM_EVENT_KEY]: v.pipe(v.string(), v.parseJson(), ProblemEvent) }),
  }),
  involvedObject: ObjectRef,
});

/** Events do not say which features are on, so all are taken to be. */
const FEATURE_NAMES = FEATURES.map(({ name }) => name);

/** Anyone may create an Event, so only these fixes are accepted. None of them exposes a Secret. */
const FIX_KEYS: readonly string[] = [RELOADER_KEYS.reload.ConfigMap, ROLLOUT, ROLLOUT_ALLOW_DOWNTIME];

/** The problems in the latest Event of each object. */
export class ProblemEventStore {
  readonly #namespaces: readonly string[];
  readonly #latest = new Map<string, { created: number; at: number; findings: Finding[] }>();
  readonly #answers = new Map<string, ResyncAnswer>();

  constructor(namespaces: readonly string[]) {
    this.#namespaces = namespaces;
  }

  /** Events may arrive in any order, and more than once. Returns false for one that is not valid. */
  add(event: KubeObject): boolean {
    const parsed = v.safeParse(Event, event);
    if (!parsed.success) return false;
    const { metadata, involvedObject: object } = parsed.output;
    // Someone who may create Events in one namespace must not be able to report on another.
    if (object.namespace !== metadata.namespace) return false;

    const { at, problems, resync } = metadata.annotations[PROBLEM_EVENT_KEY];
    if (resync) this.#answers.set(resync.token, { ...resync, object, at });
    const key = refKey(object);
    const times = { created: Date.parse(metadata.creationTimestamp), at: Date.parse(at) };
    const latest = this.#latest.get(key);
    // The server's clock comes first, or one Event dated in the future would hide all that follow it.
    if (!latest || (times.created - latest.created || times.at - latest.at) >= 0) {
      const findings = problems
        .filter(({ state }) => isProblem(state))
        .map(({ fix, ...problem }, index) => ({
          ...problem,
          ...(fix && FIX_KEYS.includes(fix.key) && { fix }),
          id: `event:${key}#${index}`,
          object,
          related: [],
          watchers: [],
        }))
        .map(withDerivedFields);
      this.#latest.set(key, { ...times, findings });
    }
    return true;
  }

  status(): AgentStatus {
    const at = new Date().toISOString();
    return new AgentStatus({
      seq: 0,
      at,
      agent: {
        version: "",
        namespace: "",
        startedAt: at,
        features: FEATURE_NAMES,
        scope: [...this.#namespaces],
        dryRun: false,
        paused: false,
        loaded: true,
        fromEvents: true,
      },
      findings: [...this.#latest.values()].flatMap(({ findings }) => findings),
      watchers: [],
      rates: NO_RATES,
      resyncs: [...this.#answers.values()]
        .sort((a, b) => a.at.localeCompare(b.at))
        .slice(-KEPT_RESYNC_ANSWERS),
    });
  }
}
