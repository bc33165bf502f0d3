import {
  type AppliedObject,
  applyObject,
  describeTarget,
} from "../../../shared/features/trigger/trigger-types/k8s/apply";
import {
  CAUSE_HEADER,
  type EventsByDependency,
  isAbout,
} from "../../../shared/features/trigger/events/event";
import { ParameterResolver } from "../../../shared/features/trigger/events/parameter-resolver";
import { actionFor, httpRequestFor } from "../../../shared/features/trigger/firing/resolve-action";
import type { ObjectAction } from "../../../shared/features/trigger/trigger-types/k8s/spec";
import type { HttpAction } from "../../../shared/features/trigger/trigger-types/http/spec";
import type { Backoff, Trigger } from "../../../shared/features/trigger/spec/sensor";
import { describeRef, type ObjectRef } from "../../../shared/kube/objects";
import { EventFault } from "../../../shared/util/interpreter/errors";
import { KIB } from "../../../shared/util/interpreter/limits";
import { sleep } from "../../../shared/util/sleep";
import { count, truncate } from "../../../shared/util/text";
import { AccountClient, type TriggerProblem, WriteHeldError } from "../argo-objects/account-client";
import { readCredentials, send } from "../http/send";
import type { SensorContext } from "./context";

export type TriggerResult = { done: string } | TriggerFailure;

export interface TriggerFailure extends TriggerProblem {
  /** What to look for in discovery, if the kind was unknown. */
  unknownType?: ObjectRef;
}

const MAX_LOGGED_PAYLOAD_LENGTH = 64 * KIB;
const MIN_WAIT_MS = 10;
const MAX_WAIT_MS = 24 * 3_600_000;

/** The wait after the given number of attempts. */
export function waitAfter(attempts: number, { firstWaitMs, factor, jitter }: Backoff): number {
  const ms = firstWaitMs * factor ** (attempts - 1) * (1 + Math.random() * jitter);
  return Math.min(MAX_WAIT_MS, Math.max(MIN_WAIT_MS, ms || 0));
}

/** One try at one firing. */
export class TriggerAttempt {
  readonly #context: SensorContext;
  readonly #trigger: Trigger;
  readonly #inputs: ParameterResolver;
  #account: AccountClient;
  #applied: AppliedObject | undefined;

  constructor(context: SensorContext, trigger: Trigger, events: EventsByDependency) {
    this.#context = context;
    this.#trigger = trigger;
    this.#inputs = new ParameterResolver(events);
    this.#account = new AccountClient(context.engine, context.sensor, context.account());
  }

  /** Rejects only with `Held`. `mayLog` keeps a `log` trigger to its interval. */
  async run(mayLog: (intervalMs: number) => boolean): Promise<TriggerResult> {
    try {
      const action = actionFor(this.#trigger, this.#inputs);
      if (action.type === "log")
        return logEvents(this.#context, this.#trigger.name, this.#inputs.events, mayLog(action.intervalMs));
      return await (action.type === "http" ? this.#call(action) : this.#apply(action));
    } catch (error) {
      if (error instanceof WriteHeldError) throw error;
      return this.#failure(error);
    }
  }

  /** Follows `policy.k8s`. It is apart from `run`, so that its waiting holds up no other firing. */
  async confirm(result: TriggerResult): Promise<TriggerResult> {
    const policy = this.#trigger.awaitedLabels;
    const { target, outcome } = this.#applied ?? {};
    if (!policy || !target || outcome === "deleted" || outcome === "already absent") return result;
    const { engine, sensor, account, requests, signal } = this.#context;
    const name = describeTarget(target, this.#inputs);
    try {
      for (let polls = 1; !signal.aborted; polls++) {
        const live = await requests.run(() => {
          this.#account = new AccountClient(engine, sensor, account());
          return this.#account.get(target);
        });
        if (!live) throw new EventFault(`${name} was gone before it had the labels of its policy`);
        if (Object.entries(policy.labels).every(([key, value]) => live.metadata.labels?.[key] === value))
          break;
        if (polls >= policy.backoff.attempts) {
          if (!policy.mustAppear) break;
          return {
            state: "error",
            reason: "PolicyFailed",
            cause: `${name} lacks the labels of its policy after ${count(polls, "look")}`,
          };
        }
        await sleep(waitAfter(polls, policy.backoff), signal);
        await requests.awaitPoll(signal);
      }
      return result;
    } catch (error) {
      return this.#failure(error);
    }
  }

  #failure(error: unknown): TriggerFailure {
    const trouble = this.#account.explain(error, this.#inputs);
    return trouble.reason === "UnknownKind" ? { ...trouble, unknownType: this.#account.lastTarget } : trouble;
  }

  async #apply(action: ObjectAction): Promise<TriggerResult> {
    const { sensor, loops: feedback } = this.#context;
    const inputs = this.#inputs;
    this.#applied = await applyObject(
      action,
      { sensor, trigger: this.#trigger.name, inputs, now: Date.now() },
      this.#account,
    );
    const { outcome, target, version } = this.#applied;
    const name = describeTarget(target, inputs);
    if (outcome.startsWith("already")) return { done: `found ${name} ${outcome}` };
    feedback.recordWrite(
      inputs.events,
      target,
      outcome === "created" || outcome === "deleted" ? undefined : version,
      Date.now(),
    );
    return { done: `${outcome} ${name}` };
  }

  async #call(action: HttpAction): Promise<TriggerResult> {
    const { guard, loops: feedback, signal } = this.#context;
    const request = httpRequestFor(action, this.#inputs);
    // A path or a query often holds a token, so only the host is ever named.
    const host = this.#inputs.redactName(request.url.host);
    const unreachable = (error: unknown): never => {
      throw new EventFault(
        `the request to ${host} failed: ${error instanceof Error && "code" in error ? error.code : "no answer"}`,
      );
    };
    const decision = await guard.decide(request.url).catch(unreachable);
    if ("refusal" in decision)
      return { state: "blocked", reason: "HostNotAllowed", cause: `the host ${host} ${decision.refusal}` };

    const credentials = await readCredentials(request, (key) => this.#account.readKey(key));
    request.headers.set(CAUSE_HEADER, feedback.recordCall(this.#inputs.events, Date.now()));
    const status = await send(request, credentials, decision.addresses, signal).catch(unreachable);
    const { allowedStatuses } = this.#trigger;
    if (allowedStatuses.length === 0 || allowedStatuses.includes(status))
      return { done: `sent ${request.method} to ${host}: ${status}` };
    return {
      state: "error",
      reason: "PolicyFailed",
      cause: `${host} answered ${status}, which its policy does not allow`,
    };
  }
}

export function logEvents(
  { engine, sensor }: SensorContext,
  trigger: string,
  events: EventsByDependency,
  isDue: boolean,
): TriggerResult {
  if (!isDue) return { done: "skipped logging, within intervalSeconds" };
  for (const [dependencyName, event] of events) {
    engine.log.info("trigger log", {
      sensor: describeRef(sensor),
      trigger,
      dependencyName,
      eventContext: JSON.stringify(event.context),
      about: event.about && describeRef(event.about),
      // Whoever reads the agent's log need not be allowed to read the Secret.
      payload: isAbout(event, "Secret") ? "[withheld]" : truncate(event.data, MAX_LOGGED_PAYLOAD_LENGTH),
    });
  }
  return { done: `logged ${count(events.size, "event")}` };
}
