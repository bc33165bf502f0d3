import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { request } from "node:https";
import { join } from "node:path";
import { ApiClient } from "../../shared/kube/api/api-client";
import { Credentials } from "../../shared/kube/login/credentials";
import { consistently, eventually, Lab, manifest, until } from "../lab";
import { buildOnce } from "../lab/build";
import { writeKubeconfig } from "../lab/kubeconfig";
import { Relay } from "../lab/relay";
import { recording, startTriggerAgent, tenantOf } from "./trigger/helpers";

const FLOW_CONTROL = "flowcontrol.apiserver.k8s.io/v1";
const range = (length) => Array.from({ length }, (_, index) => String(index));

describe("an API server that sends GOAWAY and rejects what it has no seat for", function () {
  this.timeout(300_000);
  const lab = new Lab();
  const resource = { apiVersion: "v1", kind: "ConfigMap", plural: "configmaps", namespaced: true };

  before(async function () {
    this.timeout(900_000);
    await Promise.all([buildOnce(), lab.start({ goawayChance: 0.02 })]);
  });
  beforeEach(() => lab.janitor.enter());
  afterEach(() => lab.janitor.leave());
  after(() => lab.stop());

  function clientOf(kubeconfig, onRequest?) {
    const client = new ApiClient(new Credentials({ kubeconfig }), "test", onRequest);
    lab.defer(() => client.close());
    return client;
  }

  /** The server makes up each name, so a write that it processed twice shows as one object too many. */
  async function createEach(client, namespace, ids, atOnce) {
    const left = [...ids];
    const work = async () => {
      for (let id = left.pop(); id; id = left.pop()) {
        const body = { metadata: { generateName: "made-" }, data: { id } };
        await client.write({ verb: "create", resource, namespace, body });
      }
    };
    await Promise.all(range(atOnce).map(work));
    const made = await lab.kube.list("ConfigMap", { namespace });
    assert.deepEqual(made.flatMap(({ data }) => data.id ?? []).sort(), [...ids].sort());
  }

  /**
   * Gives the account one seat and no queue, and takes that seat. The result frees it once the audit log shows that a
   * write was refused.
   */
  async function takeOnlySeat({ user, kube }) {
    const name = `one-seat-${user.split(":")[2]}`;
    const limited = {
      nominalConcurrencyShares: 0,
      borrowingLimitPercent: 0,
      limitResponse: { type: "Reject" },
    };
    const everything = { verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"] };
    await lab.kube.apply(
      manifest(FLOW_CONTROL, "PriorityLevelConfiguration", name, { spec: { type: "Limited", limited } }),
    );
    const rules = [{ subjects: [{ kind: "User", user: { name: user } }], resourceRules: [everything] }];
    const spec = { priorityLevelConfiguration: { name }, matchingPrecedence: 100, rules };
    await lab.kube.apply(manifest(FLOW_CONTROL, "FlowSchema", name, { spec }));
    const namespace = user.split(":")[2];
    const { server, ca, token } = kube.credentials;
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    let unfinished;
    // A request keeps its seat until its body has arrived. One that began before the schema applied has another.
    await eventually(
      async () => {
        unfinished?.destroy();
        unfinished = request(`${server}/api/v1/namespaces/${namespace}/configmaps`, {
          method: "POST",
          ca,
          headers,
        });
        const seated = new Promise((resolve, reject) =>
          unfinished.on("response", reject).on("error", reject).write("{", resolve),
        );
        await seated;
        const read = () => kube.list("ConfigMap", { namespace });
        await eventually(() => assert.rejects(read(), /429|too many/i), { timeout: 3000 });
      },
      { timeout: 120_000 },
    );
    lab.defer(() => unfinished.destroy());
    const refusals = () =>
      readFileSync(lab.controlPlane.auditLog, "utf8")
        .split("\n")
        .filter(
          (line) => line.includes(user) && line.includes('"verb":"create"') && line.includes('"code":429'),
        );
    const before = refusals().length;
    return async () => {
      await until(() => refusals().length > before, { timeout: 50_000 });
      unfinished.destroy();
    };
  }

  it("stores each of 1,500 writes once, while one watch sees them all", async () => {
    const namespace = await lab.namespace();
    const relay = await new Relay(lab.controlPlane.port).start();
    lab.defer(() => relay.stop());
    const path = join(lab.controlPlane.directory, "relayed");
    const client = clientOf(writeKubeconfig(path, { ...lab.kube.credentials, server: relay.server }));
    const [seen, health] = [[], []];
    let isOpen = false;
    let outcome;
    const ended = client
      .watch({
        resource,
        namespace,
        query: { resourceVersion: await client.list({ resource, namespace }, () => {}) },
        onOpen: () => (isOpen = true),
        onConnectionHealth: (answering) => health.push(answering),
        onEvent: (type, { data }) => type === "ADDED" && data.id && seen.push(data.id),
      })
      .then(
        () => "ended",
        (error) => error.message,
      )
      .then((text) => (outcome = text));
    await until(() => isOpen);

    await createEach(client, namespace, range(1500), 32);
    await eventually(() => assert.deepEqual([seen.length, outcome], [1500, undefined]));

    // The watch's connection has had its GOAWAY by now. It is still told apart from one that has died.
    await consistently(() => assert.deepEqual(health, []), { during: 12_000 });
    relay.freeze();
    assert.match(await ended, /stopped answering/);
    assert.deepEqual(health, [false]);
  });

  it("loses no firing, and no watcher is stale or reconnects", async () => {
    const agent = await startTriggerAgent(lab);
    const tenant = await tenantOf(lab, agent);
    await tenant.hooks("push");
    await tenant.sensor("s", { triggers: [recording({ id: "body.id" })] });
    for (const id of range(200)) await tenant.post({ id });
    await tenant.recorded(range(200).map((id) => ({ id })));

    const { watchers } = agent.history;
    assert.ok(watchers.length > 0);
    assert.deepEqual(
      watchers.filter(({ state, reconnects }) => state === "stale" || reconnects !== 0),
      [],
    );
  });

  it("gets a client's writes after each Retry-After", async () => {
    const namespace = await lab.namespace();
    const rules = [{ apiGroups: [""], resources: ["configmaps"], verbs: ["list", "create"] }];
    const account = await lab.serviceAccount(`${namespace}/busy`, { rules });
    const freeAfterRefusal = await takeOnlySeat(account);
    await Promise.all([createEach(clientOf(account.kubeconfig), namespace, range(4), 4), freeAfterRefusal()]);
  });

  it("gets each firing of an account that it throttles", async () => {
    const agent = await startTriggerAgent(lab);
    const tenant = await tenantOf(lab, agent);
    await tenant.hooks("push");
    const names = ["a", "b", "c", "d"];
    for (const name of names)
      await tenant.sensor(name, { triggers: [recording({ id: "body.id" }, { name })] });
    const freeAfterRefusal = await takeOnlySeat(tenant.account);

    for (const id of range(3)) await tenant.post({ id });
    await freeAfterRefusal();
    for (const name of names) {
      const expected = range(3).map((id) => ({ id }));
      await eventually(async () => assert.deepEqual(await tenant.records(name), expected), {
        timeout: 240_000,
      });
    }
  });
});
