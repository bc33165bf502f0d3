import assert from "node:assert/strict";
import { replacementRequestOf } from "../../../shared/features/reload/plan/eviction";
import { planReload } from "../../../shared/features/reload/plan/plan";
import { reportOnWorkload } from "../../../shared/features/reload/report/workload-report";
import { configMap, deployment, secret } from "../../lab/builders";
import { firstFindingOn, inputOf, settingsOf } from "./world";

const AUTO = { "reloader.stakater.com/auto": "true" };
const OPT_IN = { "undrift.dev/rollout": "true" };
const config = (value) => configMap("shop/app", { k: value });
const web = (annotations = {}, mounts = [config("1")]) =>
  deployment("shop/web", { annotations: { ...AUTO, ...annotations }, mounts });

/** The input for a workload whose ConfigMap has changed since its baseline was taken. */
function afterChange(object, more = {}) {
  const stored = planReload(inputOf(object, [config("1")], more)).status.record;
  return inputOf(object, [config("2")], { stored, ...more });
}

describe("reload: a planned restart", () => {
  it("leaves the record as it is until the restart has been made", () => {
    const input = afterChange(web());
    const { status, restart } = planReload(input);
    assert.deepEqual(JSON.stringify(status.record), JSON.stringify(input.stored));
    assert.deepEqual(
      [restart.method, restart.stamps.length, restart.statusAfter.record.count],
      ["write", 1, 1],
    );
  });

  it("is an eviction with no stamp after the opt-in, if rollout runs", () => {
    const input = afterChange(web(OPT_IN), { kindIsEvictable: true });
    const { status, restart } = planReload(input);
    assert.deepEqual([restart.method, restart.stamps], ["evict", []]);
    assert.equal(replacementRequestOf(status.record, input), undefined);
    assert.deepEqual(replacementRequestOf(restart.statusAfter.record, input), {
      token: restart.marker,
      cause: "ConfigMap app",
      sources: [{ apiVersion: "v1", kind: "ConfigMap", namespace: "shop", name: "app" }],
      writer: undefined,
    });
    assert.equal(planReload({ ...input, kindIsEvictable: false }).restart.method, "write");
  });

  it("by eviction ends only when rollout says so of this very request", () => {
    const input = afterChange(web(OPT_IN), { kindIsEvictable: true });
    const { marker, statusAfter } = planReload(input).restart;
    const phaseAfter = (token) =>
      planReload({ ...input, stored: statusAfter.record, replacement: { token, done: true, condition: {} } })
        .status.record.last.phase;
    assert.deepEqual([phaseAfter("earlier"), phaseAfter(marker)], ["rolling", "done"]);
  });
});

describe("reload: a mirror that is not repaired", () => {
  it("blocks after a minute without a break, and names the restart that it holds", () => {
    const reflects = { "reflector.v1.k8s.emberstack.com/reflects": "certs/original" };
    const [original, mirror] = [
      secret(
        "certs/original",
        { k: "1" },
        { annotations: { "reflector.v1.k8s.emberstack.com/reflection-allowed": "true" } },
      ),
      (k) => secret("shop/tls", { k }, { annotations: reflects }),
    ];
    const object = web({}, [config("1"), mirror("1")]);
    const stored = planReload(inputOf(object, [config("1"), original, mirror("1")])).status.record;
    let awaitsRepairSince;
    const conditionAt = (now, value = "edited") => {
      const plan = planReload(
        inputOf(object, [config("2"), original, mirror(value)], { stored, awaitsRepairSince, now }),
      );
      awaitsRepairSince = plan.awaitsRepairSince;
      return plan.blocked?.condition;
    };
    assert.deepEqual(
      [0, 59_000, 60_000].map((now) => conditionAt(now).state),
      ["pending", "pending", "blocked"],
    );
    assert.match(conditionAt(61_000).message, /the restart for ConfigMap app is held/);
    assert.equal(conditionAt(62_000, "1"), undefined);
    assert.equal(conditionAt(63_000).state, "pending");
  });
});

describe("reload: the fields of a finding", () => {
  it("say that a missing source restarts the workload only if its creation would", () => {
    const restartsWith = (more) => firstFindingOn(web(), [], more).effects[0].restarts;
    const stored = afterChange(web()).stored;
    assert.deepEqual(
      [{}, { settings: settingsOf(["--reload-on-create=true"]) }, { stored }].map(restartsWith),
      [false, true, true],
    );
  });

  it("give no last action for a restart that the workload's own rollout made", () => {
    const input = afterChange(web());
    const ownRollout = { dependencies: input.dependencies, oldTemplateHash: undefined };
    const [finding] = reportOnWorkload(input, planReload({ ...input, ownRollout }).status);
    assert.deepEqual(
      [finding.reason, finding.changedSources.map(({ name }) => name), finding.lastAction],
      ["Reloading", ["app"], undefined],
    );
  });
});
