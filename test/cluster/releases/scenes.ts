// What both the release and today's agent are put through. `record.ts` saves what the release makes of it.
import { join } from "node:path";
import { configMap, dataOf, deployment, encoded, eventually, freePort, LOOPBACK, secret } from "../../lab";
import { AUTO, sceneIn } from "../reload/scene";
import { memory, QUICK, startNats } from "../rollout/helpers";
import { PUSH, recording, tenantOf } from "../trigger/helpers";

const REFLECTOR = "reflector.v1.k8s.emberstack.com";
const PAUSED = { "undrift.dev/paused": "true" };

/** Starts an agent with every feature: the one in the folder of a release, or else today's. */
export async function startAgentFrom(lab, releaseFolder?: string) {
  const webhooks = `${LOOPBACK}:${await freePort()}`;
  const flags = [...QUICK, "--reload-debounce=0s", `--webhook-listen=${webhooks}`];
  const agent = await lab.installAgent({ flags });
  agent.setup.program = releaseFolder && join(releaseFolder, "dist/agent.js");
  await agent.start();
  return Object.assign(agent, { webhooks: `http://${webhooks}` });
}

export async function ledgerOf(lab, { namespace }) {
  const secrets = await lab.kube.list("Secret", { namespace });
  return Object.fromEntries(
    secrets
      .filter(({ type }) => type === "undrift.dev/ledger")
      .map((one) => [one.metadata.name, JSON.parse(dataOf({ ...one, kind: "Secret" })["ledger.json"])]),
  );
}

/** Leaves the agent with baselines, a restart behind it, an open rollout step and a held event. */
export async function leaveWorkOpen(lab, agent) {
  const reload = await sceneIn(lab, agent);
  const [restarted, untouched] = [await reload.app("restarted"), await reload.app("untouched")];
  await reload.edit(restarted.config);
  await reload.restarted(restarted.workload);

  const tenant = await tenantOf(lab, agent);
  await tenant.hooks("push", "approve");
  const sensor = await tenant.sensor("both", {
    dependencies: [PUSH, { ...PUSH, name: "approve", eventName: "approve" }],
    triggers: [recording({ commit: "body.commit", by: { dependencyName: "approve", dataKey: "body.by" } })],
  });
  await tenant.post({ commit: "abc123" });
  await eventually(async () => JSON.stringify(await ledgerOf(lab, agent)).includes("abc123"));

  const nats = await startNats(lab, agent, await lab.namespace());
  const letPodsStart = lab.node.keepUnready(nats.newcomers);
  await nats.edit(memory("700Mi"));
  await nats.reaches({ reason: "Verifying" });
  return { reload, restarted, untouched, tenant, sensor, nats, letPodsStart };
}

/** Brings about findings with each of the detail lines that 0.1.0 clients read. Gives their objects by name. */
export async function showEveryLineForm(lab, agent) {
  const { kube } = lab;
  const [home, away] = [await lab.ensureNamespace("lines-home"), await lab.ensureNamespace("lines-away")];

  const source = await kube.apply(
    secret(
      `${home}/tls`,
      { "ca.crt": "one", "tls.key": "private" },
      {
        annotations: {
          [`${REFLECTOR}/reflection-allowed`]: "true",
          [`${REFLECTOR}/reflection-allowed-namespaces`]: away,
          [`${REFLECTOR}/reflection-auto-enabled`]: "true",
          "undrift.dev/reflect-keys": "ca.*",
        },
      },
    ),
  );
  await agent.finding(source, { reason: "MirrorsInSync" });
  const mirror = await kube.annotate(`Secret ${away}/tls`, PAUSED);
  await kube.patch(source, { data: encoded({ "ca.crt": "two" }) });
  await agent.finding(source, { reason: "Paused" });

  const [settings, skipped] = ["settings", "skipped"].map((name) => configMap(`${home}/${name}`, { a: "1" }));
  const level = { name: "LEVEL", valueFrom: { configMapKeyRef: { name: "settings", key: "a" } } };
  const workload = deployment(`${home}/web`, {
    annotations: {
      ...AUTO,
      "configmaps.exclude.reloader.stakater.com/reload": "skipped",
      "secret.reloader.stakater.com/reload": "absent",
      "undrift.dev/reload-used-keys-only": "true",
    },
    mounts: [skipped],
    container: { env: [level] },
  });
  await kube.apply([settings, skipped, workload]);
  await agent.finding(workload, { reason: "Watching" });
  await kube.annotate(workload, PAUSED);
  await agent.finding(workload, ({ actions }) => actions.includes("resume"));
  await kube.patch(settings, { data: { a: "2" } });
  await agent.finding(workload, { reason: "Paused" });

  const nats = await startNats(lab, agent, home, { annotations: {} });
  await nats.edit(memory("700Mi"));
  await nats.reaches({ reason: "PodsOutdated", summary: /^3 of 3/ });

  return { source, mirror, workload, owner: nats.cluster };
}

/** The parts of each object's findings that a 0.1.0 client or script decides by. */
export function releasedPartsOf(agent, objects) {
  const partsOf = ({ feature, state, reason, details, fix, actions, parent }) =>
    JSON.parse(JSON.stringify({ feature, state, reason, details, fix, actions, parent }));
  // The finding on a pause itself is an addition, which a 0.1.0 client shows like any other.
  const releasedOn = (object) => agent.findingsOn(object).filter(({ reason }) => reason !== "PauseSet");
  return Object.fromEntries(
    Object.entries(objects).map(([name, object]) => [name, releasedOn(object).map(partsOf)]),
  );
}
