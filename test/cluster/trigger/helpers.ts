import assert from "node:assert/strict";
import { allow, dataOf, eventually, freePort, LOOPBACK, manifest } from "../../lab";

export { from } from "../../unit/trigger/helpers";

export const ARGO = "argoproj.io/v1alpha1";
export const PUSH = { name: "push", eventSourceName: "hooks", eventName: "push" };
export const CONFIG_MAPS = allow("get list watch create update patch delete", "configmaps");
export const NO_JITTER = { duration: "50ms", jitter: 0 };

/** An agent that runs triggers alone, with every webhook on loopback. */
export async function startTriggerAgent(lab, { flags = [], ...options } = {}) {
  const port = await freePort();
  const agent = await lab.startAgent({
    ...options,
    flags: ["--features=trigger", `--webhook-listen=${LOOPBACK}:${port}`, ...flags],
  });
  return Object.assign(agent, { webhooks: `http://${LOOPBACK}:${port}` });
}

/**
 * Makes a change, and waits for the finding that it leads to. Findings lag behind the cluster, so one from before
 * the change could end the wait before the agent has seen the change. Any such finding must therefore go first.
 */
export async function findingAfter(agent, object, expected, change) {
  await agent.noFinding(object, expected);
  await change();
  return agent.finding(object, expected);
}

/** A namespace whose account `runner` has the rules, there alone unless `everywhere`. */
export async function tenantOf(lab, agent, rules = CONFIG_MAPS, { everywhere = false } = {}) {
  const namespace = await lab.namespace("tenant");
  const account = await lab.serviceAccount(`${namespace}/runner`, {
    rules,
    namespaces: everywhere ? undefined : [namespace],
  });
  const declare = async (kind, name, spec, expected) => {
    const wanted = manifest(ARGO, kind, `${namespace}/${name}`, {
      spec: { template: { serviceAccountName: "runner" }, ...spec },
    });
    let object;
    const apply = async () => {
      object = await lab.kube.apply(wanted);
    };
    await (expected ? findingAfter(agent, wanted, expected, apply) : apply());
    return object;
  };
  const tenant = {
    namespace,
    account,
    /** These two wait for a new finding that fits `expected`. With null, they wait for none. */
    source: (name, spec, expected = { state: "in-sync" }) => declare("EventSource", name, spec, expected),
    sensor: (name, spec, expected = { state: "in-sync" }) =>
      declare("Sensor", name, { dependencies: [PUSH], ...spec }, expected),
    /** Declares the EventSource `hooks`, with a webhook for each name. */
    async hooks(...names) {
      const port = String(await freePort());
      const webhook = Object.fromEntries(
        names.map((name) => [name, { port, endpoint: `/${name}`, method: "POST" }]),
      );
      return tenant.source("hooks", { webhook });
    },
    url: (endpoint, source = "hooks") => `${agent.webhooks}/${namespace}/${source}/${endpoint}`,
    async post(body, endpoint = "push", expected = 200) {
      const reply = await fetch(tenant.url(endpoint), { method: "POST", body: JSON.stringify(body) });
      assert.equal(reply.status, expected, await reply.text());
    },
    /** The data of each ConfigMap that a `recording` trigger has made, oldest first. */
    async records(trigger = "record") {
      const made = await lab.kube.list("ConfigMap", {
        namespace,
        labels: `events.argoproj.io/trigger=${trigger}`,
      });
      return made.sort((a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion).map(dataOf);
    },
    recorded: (expected, trigger?) =>
      eventually(async () => assert.deepEqual(await tenant.records(trigger), expected)),
  };
  return tenant;
}

export function k8s(name, operation, resource, parameters = [], more = {}) {
  return { template: { name, k8s: { operation, source: { resource }, parameters, ...more } } };
}

/**
 * A trigger that makes a ConfigMap for each firing. `keys` maps each of its keys to a path, or to a
 * parameter's `src`.
 */
export function recording(keys, { name = "record", dependencyName = "push", ...template } = {}) {
  const parameters = Object.entries(keys).map(([key, src]) => ({
    src: { dependencyName, ...(typeof src === "string" ? { dataKey: src } : src) },
    dest: `data.${key}`,
  }));
  const trigger = k8s(
    name,
    "create",
    { apiVersion: "v1", kind: "ConfigMap", metadata: { generateName: "record-" } },
    parameters,
  );
  return { template: { ...trigger.template, ...template } };
}

export const hasLine = (pattern) => (details) => details?.some((line) => pattern.test(line));

export async function conditionOf(lab, object, type) {
  return (await lab.kube.get(object)).status?.conditions.find((condition) => condition.type === type);
}
