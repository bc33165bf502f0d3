import * as v from "valibot";
import type { EvictionAttempt } from "../../shared/features/common/replace/plan";
import type { PodState } from "../../shared/features/common/replace/pod";
import { describeReplacement, type RollPod } from "../../shared/features/common/replace/roll";
import { ApiError, hasStatus } from "../../shared/kube/errors";
import { type ObjectRef, refOf } from "../../shared/kube/objects";
import { exponentialMs } from "../../shared/util/backoff";
import { messageOf } from "../../shared/util/text";
import type { Engine } from "../engine/engine";
import {
  explainFailure,
  explainUnwritten,
  type Unwritten,
  type WriteResult,
} from "../engine/write/write-result";

/** The API server gives up on a request after a minute. */
export const REQUEST_DEADLINE_MS = 60_000;
const FIRST_BUDGET_WAIT_MS = 5000;
const FIRST_RETRY_MS = 1000;
const MAX_WAIT_MS = 60_000;
const FIRST_MINOR_WITH_POLICY_V1 = 22;

const Version = v.object({ minor: v.string() });

/** Takes pods down through the Eviction API, so that disruption budgets are obeyed. */
export class Evictor {
  readonly #engine: Pick<Engine, "client" | "writer">;
  #apiVersion: string | undefined;

  constructor(engine: Pick<Engine, "client" | "writer">) {
    this.#engine = engine;
  }

  /** The UID spares a newer pod of the same name. `stillDue` is asked just before the request leaves. */
  async evict(pod: PodState, owner: ObjectRef, stillDue: () => boolean): Promise<WriteResult> {
    this.#apiVersion ??= await this.#findApiVersion();
    const { name, namespace, uid } = pod;
    return this.#engine.writer.send({
      verb: "create",
      target: refOf(pod),
      subresource: "eviction",
      body: { apiVersion: this.#apiVersion, kind: "Eviction", metadata: { name, namespace } },
      expect: { uid },
      cause: owner,
      stillDue,
    });
  }

  async #findApiVersion(): Promise<string> {
    const version = await this.#engine.client.getPath("/version");
    const isOld = v.is(Version, version) && Number.parseInt(version.minor, 10) < FIRST_MINOR_WITH_POLICY_V1;
    return isOld ? "policy/v1beta1" : "policy/v1";
  }
}

/** When to send a failed eviction again, and until when it may still take effect. `failures` includes this one. */
export function attemptAfterFailure(
  result: Unwritten,
  pod: Pick<RollPod, "name" | "restartedThrough">,
  failures: number,
  now: number,
): EvictionAttempt {
  const action = describeReplacement(pod);
  const doubled = (firstMs: number): number => exponentialMs(failures, firstMs, MAX_WAIT_MS);
  if (result.outcome === "held") {
    return {
      inDoubtUntil: 0,
      refusal: { ...explainUnwritten(result, action).condition, until: now + FIRST_RETRY_MS },
    };
  }

  const { error } = result;
  const condition = explainFailure(error, action);
  if (hasStatus(error, 429)) {
    const until = now + (error.retryAfterMs ?? doubled(FIRST_BUDGET_WAIT_MS));
    if (!/disruption budget/i.test(error.message))
      return { inDoubtUntil: 0, refusal: { ...condition, until } };
    // "The disruption budget db-primary needs 1 healthy pods and has 1 currently"
    const [, name, cause] = /disruption budget (\S+) (.*?)\.?$/.exec(error.budget ?? "") ?? [];
    const message = name
      ? `The PodDisruptionBudget ${name} ${cause}, so ${pod.name} cannot be evicted now; Undrift keeps trying.`
      : `A PodDisruptionBudget does not allow ${pod.name} to be evicted now; Undrift keeps trying.`;
    const summary = name ? `held by the disruption budget ${name}` : "held by a disruption budget";
    return {
      inDoubtUntil: 0,
      refusal: { state: "blocked", reason: "DisruptionBudget", summary, message, until },
    };
  }
  // No reply, or one from a proxy, leaves open whether the request will yet take effect.
  const isUnanswered = !(error instanceof ApiError) || error.status > 500;
  if (isUnanswered || hasStatus(error, 404, 409)) {
    const refusal = { ...condition, until: now + doubled(FIRST_RETRY_MS) };
    return { inDoubtUntil: isUnanswered ? now + REQUEST_DEADLINE_MS : 0, refusal };
  }
  const until = now + MAX_WAIT_MS;
  if (condition.reason === "Forbidden") return { inDoubtUntil: 0, refusal: { ...condition, until } };
  const message = `The API server refuses to ${pod.restartedThrough ? `restart ${pod.name} through its operator` : action}: ${messageOf(error).replace(/\.$/, "")}.`;
  return {
    inDoubtUntil: hasStatus(error, 500) ? now + REQUEST_DEADLINE_MS : 0,
    refusal: { state: "blocked", reason: "EvictionRefused", summary: "eviction refused", message, until },
  };
}
