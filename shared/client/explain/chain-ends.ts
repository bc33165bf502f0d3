import * as v from "valibot";
import { lastWriteOf } from "../../kube/managed-fields";
import { describeRef, type KubeObject, type ObjectRef, refKey } from "../../kube/objects";
import { WORKLOAD_KINDS } from "../../kube/workloads";
import { secretNameOf } from "../../manifests/match/indirect-sites";
import { SECRET_TEMPLATES } from "../../manifests/parse/shapes";
import { issuerOf } from "../../manifests/render/makers";
import type { FindingIndex } from "../../protocol/finding-index";
import { originOf } from "../../protocol/origin";
import { type Cluster, REQUEST_TIMEOUT_MS } from "../cluster/cluster";
import { describeFailure } from "../cluster/failures";
import { readObject } from "../cluster/live-object";
import { allLinks, chainOf, type Joints } from "./chain";

/** How an object that the agent does not judge stands, by its own status. */
export interface Standing {
  state: "live" | "pending" | "blocked";
  reason: string;
  summary: string;
  since?: string;
  next?: string;
}

/** The two ends of a chain, which the agent does not stream: who issues a Secret, and the pods. */
export interface ChainEnds extends Joints {
  /** By `refKey`. */
  standings: ReadonlyMap<string, Standing>;
  /** What could not be read, and why. */
  gaps: readonly string[];
}

const MAX_READS = 10;
const MAX_PODS = 20;
const POD = { apiVersion: "v1", kind: "Pod" };
/** A CronJob's pods belong to its Jobs. */
const WITH_PODS: readonly string[] = WORKLOAD_KINDS.filter((kind) => kind !== "CronJob");

const text = v.optional(v.string());
const Conditions = v.optional(
  v.array(
    v.object({ type: v.string(), status: v.string(), reason: text, message: text, lastTransitionTime: text }),
  ),
  [],
);
const Issuer = v.object({ status: v.object({ conditions: Conditions }) });
const Pod = v.object({
  status: v.object({
    phase: text,
    conditions: Conditions,
    containerStatuses: v.optional(
      v.array(v.object({ state: v.optional(v.object({ waiting: v.optional(v.object({ reason: text })) })) })),
      [],
    ),
  }),
});
const Selecting = v.object({
  spec: v.object({
    selector: v.object({
      matchLabels: v.optional(v.record(v.string(), v.string()), {}),
      matchExpressions: v.optional(
        v.array(
          v.object({ key: v.string(), operator: v.string(), values: v.optional(v.array(v.string()), []) }),
        ),
        [],
      ),
    }),
  }),
});

/** Reads with the user's own credentials, and of a Secret only its metadata. It never throws. */
export async function readChainEnds(
  cluster: Cluster,
  index: FindingIndex,
  object: ObjectRef,
): Promise<ChainEnds> {
  const reader = new Reader(cluster);
  if (SECRET_TEMPLATES.has(object.kind)) await reader.each([object], (issuer) => reader.issuer(issuer));

  const { upstream, downstream } = chainOf(index, object, reader);
  const tops =
    upstream.length > 0 ? allLinks(upstream).filter(({ links }) => links.length === 0) : [{ object }];
  const below = [{ object, links: downstream }, ...allLinks(downstream)];
  const owners = below.filter(({ object, links }) => WITH_PODS.includes(object.kind) && links.length === 0);
  await Promise.all([
    reader.each(
      // The finding on a source of mirrors says already who issues it.
      tops
        .map((link) => link.object)
        .filter((top) => !index.findingsOn(top).some(({ feature }) => feature === "reflect")),
      (top) => reader.top(top, upstream.length > 0),
    ),
    reader.each(
      owners.map((link) => link.object),
      (workload) => reader.podsOf(workload),
    ),
    reader.each(
      below.map((link) => link.object).filter(({ kind }) => kind === POD.kind),
      (pod) => reader.pod(pod),
    ),
  ]);
  return reader;
}

class Reader implements ChainEnds {
  readonly issued: Joints["issued"][number][] = [];
  readonly pods: Joints["pods"][number][] = [];
  readonly standings = new Map<string, Standing>();
  readonly gaps: string[] = [];
  readonly #cluster: Cluster;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  async each(objects: readonly ObjectRef[], read: (object: ObjectRef) => Promise<void>): Promise<void> {
    const [left] = objects.slice(MAX_READS);
    if (left) this.gaps.push(`Not read from ${describeRef(left)} on. Explain that link to see more.`);
    const attempts = objects.slice(0, MAX_READS).map((object) =>
      read(object).catch((error: unknown) => {
        const gap = describeFailure(error, this.#cluster.context);
        if (!this.gaps.includes(gap)) this.gaps.push(gap);
      }),
    );
    await Promise.all(attempts);
  }

  /** The topmost link that is known is a source, or what issues one. */
  async top(object: ObjectRef, isAbove: boolean): Promise<void> {
    if (object.apiVersion !== "v1")
      return isAbove && !WITH_PODS.includes(object.kind) ? this.issuer(object) : undefined;
    if (object.kind !== "Secret" && object.kind !== "ConfigMap") return;
    const live = await readObject(this.#cluster, object, { metadataOnly: true });
    this.standings.set(refKey(object), live ? present(live) : this.#absent());
    const issuer = live && issuerOf(object, originOf(live.metadata));
    if (!issuer) return;
    this.issued.push({ issuer, secret: object });
    await this.issuer(issuer);
  }

  async issuer(issuer: ObjectRef): Promise<void> {
    const live = await readObject(this.#cluster, issuer);
    this.standings.set(refKey(issuer), live ? standingOfIssuer(issuer, live) : this.#absent());
    const name = live && SECRET_TEMPLATES.has(issuer.kind) && secretNameOf(live, issuer.name);
    if (name)
      this.issued.push({
        issuer,
        secret: { apiVersion: "v1", kind: "Secret", namespace: issuer.namespace, name },
      });
  }

  async pod(pod: ObjectRef): Promise<void> {
    const live = await readObject(this.#cluster, pod);
    this.standings.set(refKey(pod), live ? standingOfPod(live) : this.#absent());
  }

  async podsOf(workload: ObjectRef): Promise<void> {
    const labelSelector = selectorOf(await readObject(this.#cluster, workload));
    if (!labelSelector) return;
    const { client, discovery } = this.#cluster;
    const { namespace } = workload;
    const call = {
      resource: await discovery.resolve(POD),
      namespace,
      query: { labelSelector },
      timeoutMs: REQUEST_TIMEOUT_MS,
    };
    const found: { name: string; standing: Standing }[] = [];
    await client.list(call, (pod) => found.push({ name: pod.metadata.name, standing: standingOfPod(pod) }));

    found.sort((a, b) => Number(a.standing.state === "live") - Number(b.standing.state === "live"));
    for (const { name, standing } of found.slice(0, MAX_PODS)) {
      const pod = { ...POD, namespace, name };
      this.pods.push({ workload, pod });
      this.standings.set(refKey(pod), standing);
    }
    if (found.length > MAX_PODS)
      this.gaps.push(`${describeRef(workload)} has ${found.length} pods, of which ${MAX_PODS} are shown.`);
  }

  #absent(): Standing {
    return { state: "blocked", reason: "NotFound", summary: `not found in ${this.#cluster.context}` };
  }
}

function present({ metadata: { managedFields = [], creationTimestamp } }: KubeObject): Standing {
  const last = lastWriteOf(managedFields);
  const summary = last?.manager ? `last written by ${last.manager}` : "exists";
  return { state: "live", reason: "Exists", summary, since: last?.time ?? creationTimestamp };
}

/** A SealedSecret says Synced where the others say Ready. */
function standingOfIssuer({ kind }: ObjectRef, live: KubeObject): Standing {
  const conditions = v.is(Issuer, live) ? (live.status.conditions ?? []) : [];
  const ready = conditions.find(({ type }) => type === "Ready" || type === "Synced");
  if (!ready) return present(live);
  const { type, status, reason, message, lastTransitionTime: since } = ready;
  if (status === "True") return { state: "live", reason: reason || type, summary: message || "ready", since };
  const next = `Put the ${kind} right first, since nothing below it gets new data until then.`;
  return { state: "blocked", reason: reason || `Not${type}`, summary: message || "not ready", since, next };
}

/** Its age counts from its creation, which is when it read its config. */
function standingOfPod(pod: KubeObject): Standing {
  const { name, namespace, creationTimestamp: since, deletionTimestamp } = pod.metadata;
  if (deletionTimestamp) return { state: "pending", reason: "Terminating", summary: "being deleted", since };
  const parsed = v.safeParse(Pod, pod);
  const {
    phase = "Pending",
    conditions = [],
    containerStatuses = [],
  } = parsed.success ? parsed.output.status : {};
  if (phase === "Succeeded") return { state: "live", reason: phase, summary: "finished", since };
  if (conditions.some(({ type, status }) => type === "Ready" && status === "True"))
    return { state: "live", reason: phase, summary: "ready", since };
  const reason = containerStatuses.find(({ state }) => state?.waiting)?.state?.waiting?.reason ?? phase;
  const next = `If it stays so, run kubectl describe pod ${name} -n ${namespace}.`;
  return { state: "pending", reason, summary: "not ready", since, next };
}

function selectorOf(workload: unknown): string | undefined {
  const parsed = v.safeParse(Selecting, workload);
  if (!parsed.success) return undefined;
  const { matchLabels, matchExpressions } = parsed.output.spec.selector;
  return [
    ...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`),
    ...matchExpressions.map(({ key, operator, values }) =>
      values.length > 0
        ? `${key} ${operator.toLowerCase()} (${values.join()})`
        : `${operator === "Exists" ? "" : "!"}${key}`,
    ),
  ].join();
}
