import { memory, OPT_IN } from "../cluster/rollout/helpers";
import { encoded, natsCluster, refOf, secret, uniqueName } from "../lab";
import { AUTO, VALUE_PREFIX } from "./world";

/** A roll halts at ten evictions in an hour, and each edit costs two. */
const MAX_EDITS = 3;

/** Two NatsClusters whose pods Undrift evicts: one for changes to its spec, and one for changes to its Secret. */
export class Rollouts {
  #clusters = [];
  #certificate;
  readonly #edits = [0, 0];

  constructor(
    readonly lab,
    readonly namespace: string,
    readonly dice,
  ) {}

  get claims() {
    const [resized, reloaded] = this.#clusters.map(refOf);
    return [
      { feature: "rollout", object: resized },
      { feature: "rollout", object: reloaded },
      { feature: "reload", object: reloaded },
    ];
  }

  async create() {
    const { kube, nats } = this.lab;
    const name = () => `${this.namespace}/${uniqueName("bus")}`;
    const spec = { ...memory("512Mi"), template: { spec: { terminationGracePeriodSeconds: 1 } } };
    this.#certificate = await kube.create(secret(name(), { value: uniqueName(VALUE_PREFIX) }));
    const tls = { serverSecret: this.#certificate.metadata.name };
    this.#clusters = await kube.apply([
      natsCluster(name(), spec, { annotations: OPT_IN }),
      natsCluster(name(), { ...spec, tls }, { annotations: { ...OPT_IN, ...AUTO } }),
    ]);
    for (const cluster of this.#clusters) await nats.readyPodsOf(cluster);
  }

  async edit() {
    const which = this.dice.below(2);
    const count = ++this.#edits[which];
    if (count > MAX_EDITS) return;
    if (which === 0) await this.lab.kube.patch(this.#clusters[0], { spec: memory(`${512 + count}Mi`) });
    else await this.lab.kube.patch(this.#certificate, { data: encoded({ value: uniqueName(VALUE_PREFIX) }) });
  }

  /** The operator does not repeat a pass that failed while the API server was down. */
  wakeOperator() {
    for (const cluster of this.#clusters) this.lab.nats.suspend(cluster)();
  }

  async remove() {
    for (const object of [...this.#clusters, this.#certificate]) await this.lab.kube.delete(object);
    // After a restart the garbage collector may take a while.
    await this.lab.kube.deleteAll("Pod", this.namespace);
  }
}
