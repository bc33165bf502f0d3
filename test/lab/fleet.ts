import assert from "node:assert/strict";
import { deployment, encoded, isRolledOut, secret } from "./builders";
import type { Kube } from "./kube";
import { eventually } from "./wait";

const REFLECTOR = "reflector.v1.k8s.emberstack.com";

/** The Secret `tls`, mirrored into namespaces that each have a Deployment `web` that restarts for it. */
export class Fleet {
  readonly source;
  /** In the order in which they are chosen as canaries, if no label says otherwise. */
  readonly workloads;

  constructor(
    readonly kube: Kube,
    readonly home: string,
    readonly namespaces: string[],
    annotations = {},
  ) {
    const mirrored = {
      [`${REFLECTOR}/reflection-allowed`]: "true",
      [`${REFLECTOR}/reflection-allowed-namespaces`]: namespaces.join(),
      [`${REFLECTOR}/reflection-auto-enabled`]: "true",
    };
    this.source = secret(`${home}/tls`, { cert: "first" }, { annotations: { ...mirrored, ...annotations } });
    this.workloads = namespaces.map((namespace) => this.workload(`${namespace}/web`));
  }

  /** Makes the namespaces and the objects, and waits until the agent has every workload in sync. */
  static async start(lab, agent, size: number, annotations = {}) {
    const names = Array.from({ length: size }, (_, n) => `team${String(n + 1).padStart(2, "0")}`);
    const [home, ...namespaces] = await Promise.all(["certs", ...names].map((name) => lab.namespace(name)));
    const fleet = new Fleet(lab.kube, home, namespaces, annotations);
    await lab.kube.apply(fleet.source);
    await fleet.deploy(agent);
    return fleet;
  }

  workload(name: string, options = {}) {
    const annotations = { "reloader.stakater.com/auto": "true" };
    return deployment(name, { annotations, mounts: [secret("tls")], ...options });
  }

  /** Applies the workloads once their mirrors are there. */
  async deploy(agent, workloads = this.workloads) {
    for (const { metadata } of workloads)
      await agent.finding(`Secret ${metadata.namespace}/tls`, { state: "in-sync" });
    await this.kube.apply(workloads);
    for (const workload of workloads)
      await agent.finding(workload, { state: "in-sync" }, { timeout: 120_000 });
  }

  set(cert: string) {
    return this.kube.patch(this.source, { data: encoded({ cert }) });
  }

  /** How often each workload has been restarted, by the Deployment controller's count. */
  async restarts(workloads = this.workloads) {
    const live = await Promise.all(workloads.map((workload) => this.kube.get(workload)));
    return live.map(({ metadata }) => Number(metadata.annotations["deployment.kubernetes.io/revision"]) - 1);
  }

  /** Waits until the workloads have been restarted exactly this often, and are available. */
  settled(restarts: number[], workloads = this.workloads) {
    const check = async () => {
      assert.deepEqual(await this.restarts(workloads), restarts);
      for (const workload of workloads) assert.ok(isRolledOut(await this.kube.get(workload)));
    };
    return eventually(check, { timeout: 90_000 });
  }
}
