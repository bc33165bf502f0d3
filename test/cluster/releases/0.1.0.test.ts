import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { PROJECT_ROOT, useLab } from "../../lab";
import { RELEASE_0_1_0 as release } from "../../lab/release";
import { reloadsOf } from "../reload/scene";
import { rolled, writesAtRest } from "../rollout/helpers";
import { leaveWorkOpen, ledgerOf, releasedPartsOf, showEveryLineForm, startAgentFrom } from "./scenes";

describe("release 0.1.0, as recorded", () => {
  const lab = useLab();

  it("gets from today's agent the states, reasons and detail lines that its clients read", async () => {
    const agent = await startAgentFrom(lab);
    const objects = await showEveryLineForm(lab, agent);
    assert.deepEqual(releasedPartsOf(agent, objects), release.recording("findings"));
  });
});

if (release.isInHistory) {
  describe("release 0.1.0, built from the history", () => {
    const lab = useLab();
    let built;

    before(async function () {
      this.timeout(600_000);
      built = await release.build();
    });

    async function undrift(folder, agent, ...args) {
      const words = [join(folder, "dist/cli.js"), ...args, `--agent-namespace=${agent.namespace}`];
      return (await promisify(execFile)(process.execPath, words, { env: { KUBECONFIG: lab.kubeconfig } }))
        .stdout;
    }

    /** What a client says of each object, without the times. */
    async function explanations(folder, agent, objects) {
      const texts = [];
      for (const { kind, metadata } of Object.values(objects)) {
        const text = await undrift(
          folder,
          agent,
          "explain",
          `${kind}/${metadata.name}`,
          "-n",
          metadata.namespace,
        );
        texts.push(text.replace(/\b\d+ (ms|s|min)\b/g, "a while"));
      }
      return texts;
    }

    async function statusOf(folder, agent) {
      const { findings } = JSON.parse(await undrift(folder, agent, "status", "--format=json"));
      return findings.filter(({ feature }) => ["reflect", "reload", "rollout"].includes(feature));
    }

    it("leaves a ledger from which today's agent goes on, and repeats nothing", async () => {
      const agent = await startAgentFrom(lab, built);
      const { reload, restarted, untouched, tenant, nats, letPodsStart } = await leaveWorkOpen(lab, agent);
      await agent.stop();
      const stored = await ledgerOf(lab, agent);
      assert.equal(stored["undrift-ledger"].version, 1);

      agent.setup.program = undefined;
      const mark = await lab.audit.mark();
      const seenBefore = agent.history.findings.length;
      await agent.start();
      assert.notEqual(agent.status.agent.version, release.version);
      await nats.reaches({ reason: "Verifying" });
      await Promise.all([reload.watching(restarted.workload), reload.watching(untouched.workload)]);
      assert.deepEqual(await mark.writes(agent), []);
      assert.deepEqual(await ledgerOf(lab, agent), stored);
      const reasons = agent.history.findings.slice(seenBefore).map(({ reason }) => reason);
      assert.ok(!reasons.includes("FreshBaseline") && !reasons.includes("LedgerUnavailable"), reasons.join());

      // Only the old baseline can show that this change is one.
      await agent.stop();
      await reload.edit(untouched.config);
      await agent.start();
      await reload.restarted(untouched.workload);
      assert.equal(reloadsOf(await lab.kube.get(restarted.workload)), 1);

      await tenant.post({ by: "ada" }, "approve");
      await tenant.recorded([{ commit: "abc123", by: "ada" }]);

      letPodsStart();
      await rolled(nats, 3);
      assert.deepEqual([nats.seen.leastReady, await nats.evictions()], [2, [201, 201, 201]]);
      assert.deepEqual(await writesAtRest(lab, agent), []);
    });

    it("has a client that reads today's stream, and an agent whose stream today's client reads", async () => {
      const agent = await startAgentFrom(lab, built);
      const objects = await showEveryLineForm(lab, agent);
      const read = async (folder) => ({
        status: await statusOf(folder, agent),
        explanations: await explanations(folder, agent, objects),
      });
      const [oldOfOld, newOfOld] = [await read(built), await read(PROJECT_ROOT)];

      await agent.stop();
      agent.setup.program = undefined;
      await agent.start();
      await agent.finding(objects.owner, { reason: "PodsOutdated" });
      await agent.finding(objects.source, { reason: "Paused" });
      const [oldOfNew, newOfNew] = [await read(built), await read(PROJECT_ROOT)];

      const only = (fields, { status }) =>
        status
          .toSorted((a, b) => a.id.localeCompare(b.id))
          .map((finding) => fields.map((field) => finding[field]));
      const released = ["id", "object", "feature", "state", "reason", "related", "details", "fix", "actions"];
      assert.equal(oldOfOld.status.length, 4);
      for (const other of [newOfOld, oldOfNew, newOfNew])
        assert.deepEqual(only(released, other), only(released, oldOfOld));

      // Today's client works out from the old lines what today's agent sends as fields.
      const typed = ["rule", "mirroredKeys", "mirrorDifferences", "changedSources", "effects"];
      assert.deepEqual(only(typed, newOfOld), only(typed, newOfNew));
      const podFields = ({ status }) =>
        status.flatMap(({ podDifferences = [] }) =>
          podDifferences.map(({ field, values }) => [field, values]),
        );
      for (const reading of [newOfOld, newOfNew])
        assert.deepEqual(podFields(reading), [["limits.memory", { pod: "512Mi", spec: "700Mi" }]]);

      // Explain builds its chain from the lines, or from the fields.
      for (const { explanations } of [oldOfOld, oldOfNew, newOfOld, newOfNew]) {
        const [ofSource, , ofWorkload] = explanations;
        assert.match(ofSource, /Secret lines-away\/tls/);
        assert.match(ofWorkload, /ConfigMap lines-home\/settings/);
      }
    });
  });
}
