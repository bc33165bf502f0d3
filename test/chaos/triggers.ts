import assert from "node:assert/strict";
import { ARGO, PUSH, recording } from "../cluster/trigger/helpers";
import { allow, freePort, manifest, refOf, uniqueName } from "../lab";
import { VALUE_PREFIX } from "./world";

const RBAC = "rbac.authorization.k8s.io";
const POST_MS = 5000;
/** Longer than any round, so that no firing is given up. */
const RETRIES = { steps: 1000, duration: "1s", factor: 1, jitter: 0 };

/** A webhook, and a Sensor that must record each event that the webhook accepts. */
export class Triggers {
  /** The ids of the events that were answered with 200. */
  accepted: string[] = [];
  readonly #posts = new Set<Promise<void>>();
  #source;
  #sensor;
  #account;
  #binding;
  /** What has been taken from the Sensor. */
  #missing;

  constructor(
    readonly kube,
    readonly namespace: string,
    /** The URL of the agent's shared port. */
    readonly webhooks: string,
    readonly dice,
  ) {}

  get claims() {
    return [this.#source, this.#sensor].map((object) => ({ feature: "trigger", object: refOf(object) }));
  }

  async create() {
    const [account, source] = [uniqueName("runner"), uniqueName("hooks")];
    const inNamespace = (name) => `${this.namespace}/${name}`;
    const template = { serviceAccountName: account };
    const push = { port: String(await freePort()), endpoint: "/push", method: "POST" };
    this.#account = manifest("v1", "ServiceAccount", inNamespace(account));
    this.#binding = manifest(`${RBAC}/v1`, "RoleBinding", inNamespace(account), {
      roleRef: { apiGroup: RBAC, kind: "Role", name: "recorder" },
      subjects: [{ kind: "ServiceAccount", name: account, namespace: this.namespace }],
    });
    this.#source = manifest(ARGO, "EventSource", inNamespace(source), {
      spec: { template, webhook: { push } },
    });
    this.#sensor = manifest(ARGO, "Sensor", inNamespace(uniqueName("recorder")), {
      spec: {
        template,
        dependencies: [{ ...PUSH, eventSourceName: source }],
        triggers: [{ ...recording({ id: "body.id" }), atLeastOnce: true, retryStrategy: RETRIES }],
      },
    });
    await this.kube.apply([
      this.#account,
      manifest(`${RBAC}/v1`, "Role", inNamespace("recorder"), { rules: allow("create", "configmaps") }),
      this.#binding,
      this.#source,
      this.#sensor,
    ]);
  }

  /** Sends an event. The run need not wait for the answer. */
  post() {
    const id = uniqueName(VALUE_PREFIX);
    const url = `${this.webhooks}/${this.namespace}/${this.#source.metadata.name}/push`;
    const post = fetch(url, {
      method: "POST",
      body: JSON.stringify({ id }),
      signal: AbortSignal.timeout(POST_MS),
    })
      .then(({ status }) => void (status === 200 && this.accepted.push(id)))
      // The agent is often down, and has then promised nothing.
      .catch(() => {})
      .finally(() => this.#posts.delete(post));
    this.#posts.add(post);
    return post;
  }

  /** Tries until the webhook takes an event, as senders do. Until then the Sensor tells of the one that it refused. */
  async deliver() {
    await Promise.all(this.#posts);
    const before = this.accepted.length;
    await this.post();
    assert.ok(this.accepted.length > before, "The webhook accepts no event.");
  }

  /** Takes away the Sensor's EventSource, account or right to write, or gives it back. Tells whether it took. */
  async toggle() {
    if (this.#missing) return this.mend().then(() => false);
    this.#missing = this.dice.pick([this.#source, this.#account, this.#binding]);
    await this.kube.delete(this.#missing);
    void this.post();
    return true;
  }

  async mend() {
    if (this.#missing) await this.kube.apply(this.#missing);
    this.#missing = undefined;
  }

  /** A firing that waits is in the ledger, and is lost with it. */
  async forgetAccepted() {
    await Promise.all(this.#posts);
    this.accepted = [];
  }

  async remove() {
    await this.forgetAccepted();
    for (const object of [this.#sensor, this.#source, this.#account, this.#binding])
      await this.kube.delete(object);
    await this.kube.deleteAll("ConfigMap", this.namespace);
  }
}
