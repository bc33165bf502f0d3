import { manifest } from "./builders";
import type { Kube } from "./kube";
import { type PodConfig, readConfig } from "./pod-config";
import { podStatus, stageOf } from "./pod-status";
import { PortForwarder } from "./port-forwarder";
import { LOOPBACK } from "./ports";
import { fits } from "./targets";
import type { Watch } from "./watch";

const RETRY_MS = 500;
const CRASH_AFTER_MS = 2000;

/**
 * Chooses pods: one pod as the API server gave it (and not a later one of its name), a predicate on
 * the pod, or a pattern for the metadata such as `{ namespace, labels: { app: "web" } }`.
 */
export type Pods = object;

/**
 * Plays the kubelet of every node. It runs no container: it only reports that pods are Running and Ready,
 * and lets deleted ones go. Each method that changes this returns a function that undoes the change,
 * which also happens at the end of the test.
 */
export class SimulatedNode {
  readonly #kube: Kube;
  readonly #defer;
  readonly #forwarder: PortForwarder;
  readonly #rules = new Set<{ pods: Pods; effect: object }>();
  readonly #badValues = new Set<string>();
  /** By pod UID. */
  readonly #progress = new Map();
  #pods: Watch;
  #startedOn: Map<string, PodConfig> | undefined;

  constructor(kube: Kube, tls, defer) {
    this.#kube = kube;
    this.#defer = defer;
    this.#forwarder = new PortForwarder(tls);
  }

  async start() {
    await this.#forwarder.start();
    await this.#register("lab-node");
    this.#pods = await this.#kube.watch("Pod", { fields: "spec.nodeName!=" }, (type, pod) => {
      if (type === "DELETED") this.#forget(pod.metadata.uid);
      else void this.#sync(pod);
    });
  }

  stop() {
    this.#pods?.stop();
    this.#forwarder.stop();
    for (const uid of this.#progress.keys()) this.#forget(uid);
  }

  /** Pods that have not started yet stay Pending, as if their image could not be pulled. */
  keepPending(pods: Pods) {
    return this.#addRule(pods, { pending: true });
  }

  /** New pods run but never become Ready, and those that are Ready cease to be. */
  keepUnready(pods: Pods) {
    return this.#addRule(pods, { unready: true });
  }

  /** Pods crash once they have been Ready for this long. When that is undone, their containers start again. */
  failAfterReady(pods: Pods, ms: number) {
    return this.#addRule(pods, { failAfter: ms });
  }

  /** New pods crash just after they have become Ready, if they start on a Secret or a ConfigMap with this value. */
  crashOn(value: string) {
    this.#badValues.add(value).add(Buffer.from(value).toString("base64"));
    this.#defer(() => this.#badValues.clear());
  }

  delayReadiness(pods: Pods, ms: number) {
    return this.#addRule(pods, { readyAfter: ms });
  }

  /** Deleted pods stay, terminating, for this long. */
  delayTermination(pods: Pods, ms: number) {
    return this.#addRule(pods, { goneAfter: ms });
  }

  /** The pods' containers exit, as a Job's do: Succeeded with code 0, else Failed. */
  finish(pods: Pods, exitCode = 0) {
    return this.#addRule(pods, { exitCode });
  }

  /** Until the end of the test, records what each pod's containers last started on. Gives that by pod UID. */
  recordConfig() {
    this.#startedOn = new Map();
    this.#defer(() => {
      this.#startedOn = undefined;
    });
    return this.#startedOn;
  }

  /** Reports that the pod's containers have just restarted. */
  async restartContainers(pod) {
    const live = await this.#kube.get(pod);
    await this.#report(live, podStatus(live, stageOf(live), { restarted: true }));
  }

  /** Adds a node until the end of the test, so that a DaemonSet has more than one pod. */
  async addNode(name: string, labels = {}) {
    this.#defer(() => this.#kube.delete(`Node ${name}`));
    await this.#register(name, labels);
  }

  /** Makes a port-forward to this port of the pod reach a port on loopback. */
  forward(pod, podPort: number, localPort: number) {
    this.#forwarder.route(pod.metadata, podPort, localPort);
  }

  async #register(name: string, labels = {}) {
    const status = {
      capacity: { pods: "10000", cpu: "256", memory: "1Ti" },
      conditions: [{ type: "Ready", status: "True" }],
      addresses: [{ type: "InternalIP", address: LOOPBACK }],
      daemonEndpoints: { kubeletEndpoint: { Port: this.#forwarder.port } },
    };
    const standard = { "kubernetes.io/hostname": name, "kubernetes.io/os": "linux" };
    const node = await this.#kube.create(
      manifest("v1", "Node", name, { labels: { ...standard, ...labels }, status }),
    );
    // Admission taints a new node as not ready, and the controller that would lift that does not run.
    await this.#kube.patch(node, { spec: { taints: null } });
  }

  #addRule(chosen, effect) {
    const uid = chosen.metadata?.uid;
    const pods = typeof chosen === "function" ? chosen : { metadata: uid ? { uid } : chosen };
    const rule = { pods, effect };
    const syncAll = () => {
      for (const pod of this.#pods.objects) void this.#sync(pod);
    };
    const undo = () => {
      if (this.#rules.delete(rule)) syncAll();
    };
    this.#rules.add(rule);
    this.#defer(undo);
    syncAll();
    return undo;
  }

  async #sync(pod) {
    const { uid } = pod.metadata;
    const progress = this.#progress.get(uid) ?? { seenAt: Date.now() };
    this.#progress.set(uid, progress);
    clearTimeout(progress.timer);
    const again = await this.#advance(pod, progress).catch(() => RETRY_MS);
    if (!again || !this.#progress.has(uid)) return;
    clearTimeout(progress.timer);
    progress.timer = setTimeout(() => void this.#sync(this.#pods.get(uid)), again);
  }

  /** Takes the pod one step on. Gives the time after which to look again, if any. */
  async #advance(pod, progress) {
    const matching = [...this.#rules].filter(({ pods }) => fits(pod, pods));
    const effects = Object.assign({ readyAfter: 0, goneAfter: 0 }, ...matching.map(({ effect }) => effect));

    if (pod.metadata.deletionTimestamp) {
      progress.deletedAt ??= Date.now();
      const left = progress.deletedAt + effects.goneAfter - Date.now();
      if (left > 0) return left;
      await this.#kube.delete(pod, { gracePeriodSeconds: 0, preconditions: { uid: pod.metadata.uid } });
      return undefined;
    }

    const now = stageOf(pod);
    if (now === "new" && this.#badValues.size > 0) {
      const sources = Object.values(await readConfig(this.#kube, pod));
      progress.isDoomed ??= sources.some((data) =>
        Object.values(data ?? {}).some((value) => this.#badValues.has(value)),
      );
    }
    if (progress.isDoomed) effects.failAfter = CRASH_AFTER_MS;
    const warmUp = now === "ready" ? 0 : Math.max(0, progress.seenAt + effects.readyAfter - Date.now());
    if (now === "ready") progress.readyAt ??= Date.now();
    const willFail = effects.failAfter !== undefined && progress.readyAt !== undefined;
    const lifeLeft = willFail ? Math.max(0, progress.readyAt + effects.failAfter - Date.now()) : undefined;
    const next = nextStage(now, effects, warmUp, lifeLeft === 0);
    if (next !== now) await this.#report(pod, podStatus(pod, next, effects));
    return warmUp || lifeLeft;
  }

  async #report(pod, status) {
    const [before, after] = [pod.status, status].map(({ containerStatuses }) => containerStatuses?.[0]);
    const starts =
      after.state.running && (!before?.state.running || after.restartCount > before.restartCount);
    if (starts) this.#startedOn?.set(pod.metadata.uid, await readConfig(this.#kube, pod));
    // The version keeps a late report from landing on a newer state, or on a new pod of the same name.
    const metadata = { resourceVersion: pod.metadata.resourceVersion };
    return this.#kube.patch(
      pod,
      { metadata, status },
      { subresource: "status", type: "strategic-merge-patch" },
    );
  }

  #forget(uid: string) {
    clearTimeout(this.#progress.get(uid)?.timer);
    this.#progress.delete(uid);
  }
}

function nextStage(now: string, effects, warmUp: number, failing: boolean) {
  if (now === "finished") return now;
  if (effects.pending && (now === "new" || now === "waiting")) return "waiting";
  if (effects.exitCode !== undefined) return "finished";
  if (failing) return "crashing";
  return effects.unready || warmUp > 0 ? "unready" : "ready";
}
