import { randomUUID } from "node:crypto";
import { type ObjectWrite, raceOf, type TriggerCluster } from "../../../shared/features/trigger/trigger-types/k8s/apply";
import { ParameterResolver } from "../../../shared/features/trigger/events/parameter-resolver";
import { MissingKeyError, readKey } from "../../../shared/features/trigger/firing/resolve-action";
import type { KeyRef } from "../../../shared/features/trigger/spec/common";
import { ApiError, hasStatus, InvalidNameError, UnknownKindError } from "../../../shared/kube/errors";
import { groupOf, type KubeObject, type ObjectRef, refOf } from "../../../shared/kube/objects";
import type { Condition } from "../../../shared/protocol/report";
import { EventFault } from "../../../shared/util/interpreter/errors";
import { messageOf } from "../../../shared/util/text";
import type { Engine } from "../../engine/engine";
import type { ArgoMeta } from "./argo-object";

/** The writer chose not to send a write to this object. */
export class WriteHeldError extends Error {
  readonly target: ObjectRef;

  constructor(because: string, target: ObjectRef) {
    super(because);
    this.target = target;
  }
}

/** A failure, in words that may be streamed and logged. */
export interface TriggerProblem {
  state: Condition["state"];
  reason: string;
  /** A clause, with no full stop. */
  cause: string;
}

export function userOf(namespace: string, account: string): string {
  return `system:serviceaccount:${namespace}:${account}`;
}

/** The cluster as a Sensor's or an EventSource's own ServiceAccount sees it. Nothing else reads or writes for them. */
export class AccountClient implements TriggerCluster {
  readonly name: string;
  readonly user: string;
  /** What the latest request was about. */
  lastTarget: ObjectRef | undefined;
  readonly #engine: Engine;
  readonly #owner: ArgoMeta;

  constructor(engine: Engine, owner: ArgoMeta, name: string) {
    this.name = name;
    this.user = userOf(owner.namespace, name);
    this.#engine = engine;
    this.#owner = owner;
  }

  async isNamespaced(type: { apiVersion: string; kind: string }): Promise<boolean> {
    this.lastTarget = { ...type, name: "" };
    return (await this.#engine.discovery.resolve(type)).namespaced;
  }

  async get(object: ObjectRef): Promise<KubeObject | undefined> {
    this.lastTarget = object;
    const { client, discovery } = this.#engine;
    const resource = await discovery.resolve(object);
    return client.get({
      resource,
      namespace: object.namespace,
      name: object.name,
      as: this.user,
      cause: refOf(this.#owner),
    });
  }

  readKey(key: KeyRef): Promise<string> {
    return readKey((object) => this.get(object), this.#owner.namespace, key);
  }

  async write(write: ObjectWrite & { intent?: string }): ReturnType<TriggerCluster["write"]> {
    const { writer, discovery } = this.#engine;
    const { verb, target } = write;
    this.lastTarget = target;
    const result = await writer.send({ ...write, as: this.user, cause: this.#owner });
    if (result.outcome === "written") return result.object;
    if (result.outcome === "held") {
      if (result.reason === "Paused") await this.#demandRight(write);
      throw new WriteHeldError(result.because, target);
    }

    const race = raceOf(verb, result.error);
    if (race) return race;
    if (hasStatus(result.error, 404)) {
      // The path itself may be gone, and with it the kind.
      discovery.forget(groupOf(target.apiVersion));
      await discovery.resolve(target);
    }
    throw result.error;
  }

  /**
   * Only the agent's own caches say that a target is paused, and so that it exists. An account that may neither read
   * nor write it gets the refusal that any other name would get, from a dry run on a name that nothing has.
   */
  async #demandRight({ verb, target }: ObjectWrite): Promise<void> {
    const { writer, control } = this.#engine;
    // An update or a patch has read the target already.
    if ((verb !== "create" && verb !== "delete") || control.pausedBy(this.#owner)) return;
    if (target.name && (await this.get(target).catch(() => undefined))) return;
    const { apiVersion, kind } = target;
    const name = `undrift-${randomUUID()}`;
    const result = await writer.send({
      verb,
      target: { ...target, name },
      // The options of a delete are read from its body.
      body: verb === "delete" ? { dryRun: ["All"] } : { apiVersion, kind, metadata: { name } },
      query: { dryRun: "All" },
      as: this.user,
      cause: this.#owner,
    });
    if (result.outcome === "failed" && (!(result.error instanceof ApiError) || result.error.missingRule))
      throw result.error;
  }

  /** `inputs` knows what came from an event, and so must not be repeated. */
  explain(error: unknown, inputs = new ParameterResolver(new Map())): TriggerProblem {
    const { apiVersion = "", kind = "", namespace = "", name = "" } = this.lastTarget ?? {};
    const shown = (text: string): string => inputs.redactName(text);
    const failure = (reason: string, cause: string): TriggerProblem => ({ state: "error", reason, cause });

    if (error instanceof EventFault) return failure("TriggerFailed", error.message);
    if (error instanceof MissingKeyError)
      return { state: "blocked", reason: "KeyNotFound", cause: error.describe(shown) };
    if (error instanceof WriteHeldError) return { state: "blocked", reason: "Paused", cause: error.message };
    if (error instanceof UnknownKindError)
      return failure("UnknownKind", `the cluster has no kind ${shown(kind)} in ${shown(apiVersion)}`);
    if (error instanceof ApiError && error.missingRule)
      return this.missingRuleProblem(error.missingRule.replace(/(?<= in )\S+$/, shown));

    const said = inputs.redactMessage(messageOf(error), [namespace, name]);
    if (error instanceof InvalidNameError) return failure("InvalidName", said);
    if (!(error instanceof ApiError)) return failure("RequestFailed", said);
    const reason = error.status === 429 || error.status >= 500 ? "RequestFailed" : "Rejected";
    return failure(
      reason,
      `the API server answered ${`${error.status} ${error.reason}`.trim()}: ${said.replace(/\.$/, "")}`,
    );
  }

  /** `rule` is as `delete on persistentvolumes`. */
  missingRuleProblem(rule: string): TriggerProblem {
    const who = rule.startsWith("impersonate ")
      ? "the agent"
      : `the ServiceAccount ${this.#owner.namespace}/${this.name}`;
    return { state: "blocked", reason: "Forbidden", cause: `${who} lacks the RBAC rule ${rule}` };
  }
}
