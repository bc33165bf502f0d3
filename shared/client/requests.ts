import { randomBytes } from "node:crypto";
import {
  CONTROL_CONFIG_MAP,
  PAUSED,
  RESYNC_NAMESPACE,
  RESYNC_REQUESTED_AT,
  ROLLOUT_PAUSED,
  ROLLOUT_RETRY,
} from "../features/common/annotations";
import { PODS_ACCEPTED_AT, RELOAD_PROMOTED } from "../features/reload/annotations";
import { hasStatus } from "../kube/errors";
import { describeRef, type ObjectRef } from "../kube/objects";
import type { ResourceLocation } from "../kube/resources";
import { podTemplatePath } from "../kube/workloads";
import { membersOf } from "../protocol/members";
import type { AgentInfo } from "../protocol/messages";
import { withEventAnswer, withExpectedAnswers } from "../protocol/tokens";
import { listOf } from "../util/text";
import { CLIENT_NAME, type Cluster, REQUEST_TIMEOUT_MS } from "./cluster/cluster";
import { describeFailure } from "./cluster/failures";
import { CONFIG_MAPS, Installation } from "./cluster/installation";
import { watchesNamespace } from "./status/notices";
import type { ActionTarget } from "./status/target";

/** A null removes the annotation. */
type Annotations = Record<string, string | null>;

const RESTARTED_AT = "kubectl.kubernetes.io/restartedAt";

/** Only metadata is asked for, because the response to a patch would otherwise hold a Secret's data. */
const WRITE_OPTIONS = {
  query: { fieldManager: CLIENT_NAME },
  metadataOnly: true,
  timeoutMs: REQUEST_TIMEOUT_MS,
};

/** The agent that will act on a request, as far as the client knows it now. */
export interface RequestRecipient {
  readonly agent?: AgentInfo;
  /** An agent on this machine, which is asked directly. */
  readonly localAgent?: { resync(target: ActionTarget, token: string): void };
}

/** What a person asks of the agent. Each request is an annotation, written with that person's own rights. */
export class AgentRequests {
  readonly #cluster: Cluster;
  readonly #agents: string | Installation;
  readonly #recipient: () => RequestRecipient;

  /** `agents` is an installation, or the namespace of the only agent to address. */
  constructor(cluster: Cluster, agents: string | Installation, recipient = (): RequestRecipient => ({})) {
    this.#cluster = cluster;
    this.#agents = agents;
    this.#recipient = recipient;
  }

  /** Returns the token that the agent's answer will carry. */
  async resync(target: ActionTarget): Promise<string> {
    const { agent, localAgent } = this.#recipient();
    if (localAgent) {
      const token = newToken();
      localAgent.resync(target, token);
      return token;
    }
    if (target.type === "object") {
      const token = agent?.fromEvents ? withEventAnswer(newToken()) : newToken();
      await this.#annotate(target.object, { [RESYNC_REQUESTED_AT]: token });
      return token;
    }
    if (agent?.fromEvents) {
      throw new Error(
        "Without the right to port-forward to the agent, you can resync only one object at a time.",
      );
    }
    const namespace = target.type === "namespace" ? target.namespace : null;
    const { namespaces, answers } = await this.#resyncRecipients(namespace, agent);
    const token = withExpectedAnswers(answers, newToken());
    await this.#annotateControls(namespaces, { [RESYNC_REQUESTED_AT]: token, [RESYNC_NAMESPACE]: namespace });
    return token;
  }

  /** Why a pause, a resume, a retry or an acceptance would be refused. Check it before asking the user to confirm one. */
  get whyNoControl(): string | undefined {
    return (
      this.#recipient().localAgent &&
      "Undrift only observes from this machine and writes nothing, so there is nothing to pause, resume, retry or accept."
    );
  }

  pause(target: ActionTarget): Promise<void> {
    return this.#annotateTarget(target, { [PAUSED]: "true" });
  }

  resume(target: ActionTarget): Promise<void> {
    return this.#annotateTarget(target, { [PAUSED]: null, [ROLLOUT_PAUSED]: null });
  }

  retry(object: ObjectRef): Promise<void> {
    return this.#annotateTarget({ type: "object", object }, { [ROLLOUT_RETRY]: newToken() });
  }

  acceptPods(object: ObjectRef): Promise<void> {
    return this.#annotateTarget({ type: "object", object }, { [PODS_ACCEPTED_AT]: new Date().toISOString() });
  }

  /** `token` is from the source's finding, and names the change that the user has seen. */
  promote(source: ObjectRef, token: string): Promise<void> {
    return this.#annotateTarget({ type: "object", object: source }, { [RELOAD_PROMOTED]: token });
  }

  /** Stamps the pod template, as `kubectl rollout restart` does. */
  async restart(object: ObjectRef): Promise<void> {
    const location = await this.#locate(object);
    const live = await this.#cluster.client.get({ ...location, timeoutMs: REQUEST_TIMEOUT_MS });
    if (!live) throw this.#missing(object);
    const path = podTemplatePath(live);
    if (!path) throw new Error(`${describeRef(object)} has no pod template, so it cannot be restarted.`);
    const stamp = { metadata: { annotations: { [RESTARTED_AT]: new Date().toISOString() } } };
    await this.#patch(
      location,
      path.reduceRight<unknown>((inner, key) => ({ [key]: inner }), stamp),
    );
  }

  /** The namespaces of the agents that a request for the whole agent goes to. */
  async agentNamespaces(): Promise<string[]> {
    return this.#agents instanceof Installation ? await this.#agents.find() : [this.#agents];
  }

  /** An agent that is out of reach is asked only if no other would answer, since its answer cannot be read. */
  async #resyncRecipients(
    namespace: string | null,
    agent: AgentInfo | undefined,
  ): Promise<{ namespaces: string[]; answers: number }> {
    if (!agent) {
      const namespaces = await this.agentNamespaces();
      return { namespaces, answers: namespace ? 1 : namespaces.length };
    }
    const candidates = membersOf(agent).filter(
      (member) => !member.agent || watchesNamespace(member.agent, namespace ?? undefined),
    );
    if (candidates.length === 0)
      throw new Error(`No agent in ${this.#cluster.context} watches the namespace ${namespace}.`);
    const heard = candidates.filter(({ problem }) => !problem);
    const namespaces = (heard.length > 0 ? heard : candidates).map((member) => member.namespace);
    return { namespaces, answers: Math.max(heard.length, 1) };
  }

  async #annotateTarget(target: ActionTarget, annotations: Annotations): Promise<void> {
    if (this.whyNoControl) throw new Error(this.whyNoControl);
    if (target.type === "agent") return this.#annotateControls(await this.agentNamespaces(), annotations);
    if (target.type === "object") return this.#annotate(target.object, annotations);
    return this.#annotate({ apiVersion: "v1", kind: "Namespace", name: target.namespace }, annotations);
  }

  async #annotate(object: ObjectRef, annotations: Annotations): Promise<void> {
    await this.#patch(await this.#locate(object), { metadata: { annotations } }).catch((error: unknown) => {
      throw hasStatus(error, 404) ? this.#missing(object) : error;
    });
  }

  /** Tries every agent even if one refuses, so that a pause reaches as many as it can. */
  async #annotateControls(namespaces: readonly string[], annotations: Annotations): Promise<void> {
    const results = await Promise.allSettled(
      namespaces.map((namespace) => this.#annotateControl(namespace, annotations)),
    );
    const failure = results.find((result) => result.status === "rejected");
    if (!failure) return;
    const reached = namespaces.filter((_, index) => results[index]?.status === "fulfilled");
    if (reached.length === 0) throw failure.reason;
    const cause = describeFailure(failure.reason, this.#cluster.context);
    throw new Error(`The request reached only the agent in ${listOf(reached, 10)}. ${cause}`);
  }

  async #annotateControl(namespace: string, annotations: Annotations): Promise<void> {
    const location = { resource: CONFIG_MAPS, namespace };
    const patch = (): Promise<void> =>
      this.#patch({ ...location, name: CONTROL_CONFIG_MAP }, { metadata: { annotations } });
    try {
      return await patch();
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
    }

    const set = Object.fromEntries(Object.entries(annotations).filter(([, value]) => value !== null));
    if (Object.keys(set).length === 0) return;
    const body = {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: CONTROL_CONFIG_MAP, annotations: set },
    };
    await this.#cluster.client
      .write({ ...location, ...WRITE_OPTIONS, verb: "create", body })
      .catch((error: unknown) => {
        if (hasStatus(error, 409)) return patch();
        if (!hasStatus(error, 404)) throw error;
        throw new Error(
          `There is no Undrift agent in ${this.#cluster.context}: the namespace ${namespace} does not exist.`,
        );
      });
  }

  async #patch(location: ResourceLocation, body: unknown): Promise<void> {
    await this.#cluster.client.write({ ...location, ...WRITE_OPTIONS, verb: "patch", body });
  }

  async #locate({
    apiVersion,
    kind,
    namespace,
    name,
  }: ObjectRef): Promise<ResourceLocation & { name: string }> {
    return { resource: await this.#cluster.discovery.resolve({ apiVersion, kind }), namespace, name };
  }

  #missing(object: ObjectRef): Error {
    return new Error(`There is no ${describeRef(object)} in ${this.#cluster.context}.`);
  }
}

/** The time is for people who read the annotation. The rest keeps two people's tokens apart. */
function newToken(): string {
  return `${new Date().toISOString()}-${randomBytes(4).toString("hex")}`;
}
