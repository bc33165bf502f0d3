import { isDeepStrictEqual } from "node:util";
import { qualifiedName } from "../../shared/kube/objects";
import { messageOf } from "../../shared/util/text";
import { encoded, isReady } from "./builders";
import type { Kube } from "./kube";
import { natsPod, natsVersionOf, ownedBy } from "./nats-pod";
import { refOf, type Target } from "./targets";
import { eventually, Hopeless, until } from "./wait";
import type { Watch } from "./watch";

const POD_PATIENCE = { timeout: 5 * 60_000 };

/**
 * Behaves as nats-operator does: it keeps the number of pods and their version, and never replaces a pod
 * because anything else in the spec changed. Each method that changes its behaviour returns a function
 * that undoes the change, which also happens at the end of the test.
 */
export class NatsOperator {
  /** Why passes failed. As in the real operator, a failed pass is retried only by the next event. */
  readonly errors: string[] = [];
  readonly #kube: Kube;
  readonly #defer;
  readonly #quirks = new Set<{ key: string; ignored?: string; suspended?: boolean }>();
  /** The clusters with a pass under way, and whether another is due. */
  readonly #passes = new Map<string, boolean>();
  #watches: Watch[] = [];

  constructor(kube: Kube, defer) {
    this.#kube = kube;
    this.#defer = defer;
  }

  async start() {
    this.#watches = await Promise.all([
      this.#kube.watch("NatsCluster", {}, (_type, { metadata }) => void this.#wake(qualifiedName(metadata))),
      this.#kube.watch("Pod", { labels: "nats_cluster" }, (_type, { metadata }) => {
        void this.#wake(`${metadata.namespace}/${metadata.labels.nats_cluster}`);
      }),
    ]);
  }

  stop() {
    for (const watch of this.#watches.splice(0)) watch.stop();
  }

  /** The cluster's pods, by name. */
  async podsOf(cluster: Target) {
    const { namespace, name } = refOf(cluster);
    return this.#kube.list("Pod", { namespace, labels: `nats_cluster=${name}` });
  }

  /** Waits until the cluster has just as many pods as its size, all Ready, and gives them. */
  readyPodsOf(cluster: Target) {
    return eventually(async () => {
      const [{ spec }, pods] = await Promise.all([this.#kube.get(cluster), this.podsOf(cluster)]);
      if (pods.length === spec.size && pods.every(isReady)) return pods;
      const ready = pods.filter(isReady).length;
      throw new Error([`${ready} of ${spec.size} pods are Ready.`, ...this.errors.slice(-3)].join("\n"));
    });
  }

  /** New pods are made as if this field under `spec` were absent: `ignore(cluster, "pod.resources")`. */
  ignore(cluster: Target, path: string) {
    return this.#addQuirk(cluster, { ignored: path.replace(/^spec\./, "") });
  }

  /** The operator does nothing for this cluster, as if it were down. */
  suspend(cluster: Target) {
    return this.#addQuirk(cluster, { suspended: true });
  }

  #addQuirk(cluster: Target, effect) {
    const quirk = { key: qualifiedName(refOf(cluster)), ...effect };
    const undo = () => {
      if (this.#quirks.delete(quirk)) void this.#wake(quirk.key);
    };
    this.#quirks.add(quirk);
    this.#defer(undo);
    return undo;
  }

  async #wake(key: string) {
    const underWay = this.#passes.has(key);
    this.#passes.set(key, true);
    if (underWay) return;
    while (this.#passes.get(key)) {
      this.#passes.set(key, false);
      await this.#pass(key).catch((error) => this.errors.push(`${key}: ${messageOf(error)}`));
    }
    this.#passes.delete(key);
  }

  async #pass(key: string) {
    const quirks = [...this.#quirks].filter((quirk) => quirk.key === key);
    if (quirks.some(({ suspended }) => suspended)) return;
    const cluster = await this.#kube.find(`NatsCluster ${key}`);
    if (!cluster || cluster.metadata.deletionTimestamp) return;
    for (const { ignored } of quirks) removeField(cluster.spec, ignored.split("."));
    if (cluster.spec.paused) return this.#setStatus(cluster, { controlPaused: true });

    await this.#writeConfig(cluster);
    const pods = await this.podsOf(cluster);
    const inPhase = (...phases) => pods.filter(({ status }) => phases.includes(status.phase));
    for (const pod of inPhase("Succeeded", "Failed")) await this.#remove(pod);
    if (inPhase("Pending", "Unknown").length > 0) return;

    const running = await this.#resize(cluster, inPhase("Running"));
    const currentVersion = await this.#upgradeOne(cluster, running);
    await this.#setStatus(cluster, { controlPaused: false, size: running.length, currentVersion });
  }

  async #resize(cluster, running) {
    const pods = [...running];
    while (pods.length > (cluster.spec.size ?? 0)) await this.#remove(pods.pop());
    while (pods.length < cluster.spec.size) pods.push(await this.#create(cluster, freeName(cluster, pods)));
    return pods;
  }

  /** Gives the version that the cluster as a whole is at. */
  async #upgradeOne(cluster, pods) {
    const wanted = natsVersionOf(cluster.spec);
    const current = cluster.status?.currentVersion;
    const old = pods.find(({ metadata }) => metadata.annotations["nats.version"] !== wanted);
    if (!current || current === wanted || !old) return wanted;
    await this.#remove(old);
    await this.#create(cluster, old.metadata.name);
    return current;
  }

  async #create(cluster, name: string) {
    const pod = await eventually(() => this.#kube.create(natsPod(cluster, name)).catch(retryOnlyForAccount));
    const [, pods] = this.#watches;
    await until(async () => {
      if (this.#watches.length === 0) return true;
      const live = pods.get(pod.metadata.uid) ?? (await this.#kube.find(pod));
      if (live?.metadata.uid !== pod.metadata.uid)
        throw new Hopeless(`Pod ${name} went before it was Ready.`);
      return isReady(live);
    }, POD_PATIENCE);
    return pod;
  }

  async #remove(pod) {
    await this.#kube.delete(pod, { preconditions: { uid: pod.metadata.uid } });
    await this.#kube.gone(pod, POD_PATIENCE);
  }

  #writeConfig(cluster) {
    const { natsConfig, auth } = cluster.spec;
    const data = encoded({ "nats.conf": JSON.stringify({ port: 4222, ...natsConfig, auth }) });
    return this.#kube.apply(ownedBy(cluster, "Secret", cluster.metadata.name, { data }));
  }

  async #setStatus(cluster, changes) {
    const status = { ...cluster.status, ...changes };
    if (isDeepStrictEqual(status, cluster.status)) return;
    const condition = {
      type: status.controlPaused ? "Paused" : "Ready",
      transitionTime: new Date().toISOString(),
    };
    const conditions = [...(status.conditions ?? []), condition].slice(-10);
    await this.#kube.patch(cluster, { status: { ...status, conditions } });
  }
}

function freeName(cluster, pods) {
  for (let n = 1; ; n++) {
    const name = `${cluster.metadata.name}-${n.toString(16)}`;
    if (!pods.some(({ metadata }) => metadata.name === name)) return name;
  }
}

function removeField(object, [field, ...rest]: string[]) {
  if (rest.length > 0) removeField(object?.[field], rest);
  else delete object?.[field];
}

/** A namespace that is only a moment old has no default ServiceAccount yet. */
function retryOnlyForAccount(error) {
  throw /service account/.test(error.message) ? error : new Hopeless(error.message);
}
