import assert from "node:assert/strict";
import fc from "fast-check";
import { withStamps } from "../../../shared/features/reload/model/template";
import { planReload } from "../../../shared/features/reload/plan/plan";
import { stampsFor } from "../../../shared/features/reload/plan/stamping";
import { configMap, deployment } from "../../lab/builders";
import { inputOf, settingsOf } from "./world";

/** The first two share a stamp variable. */
const NAMES = ["a.b", "a-b", "c"];

function deepFreeze(value) {
  if (typeof value !== "object" || value === null || Object.isFrozen(value)) return value;
  for (const child of Object.values(Object.freeze(value))) deepFreeze(child);
  return value;
}

/** One Deployment, the config that its pods run, and an agent whose ledger lags behind its patches. */
class Model {
  values = ["0", "0", "0"];
  running = this.values;
  restarts = 0;
  object = deployment("shop/web", {
    annotations: { "reloader.stakater.com/auto": "true" },
    mounts: this.sources(),
  });
  record;
  stored;
  ownRollout;

  constructor(readonly settings) {
    this.reconcile();
    this.store();
  }

  sources() {
    return NAMES.map((name, index) => configMap(`shop/${name}`, { k: this.values[index] }));
  }

  input() {
    const { settings, ownRollout, record: stored } = this;
    return inputOf(this.object, this.sources(), { settings, ownRollout, stored });
  }

  edit(index, value) {
    this.values = this.values.with(index, value);
  }

  /** Only a template that differs starts new pods. */
  setTemplate(template) {
    if (JSON.stringify(template) !== JSON.stringify(this.object.spec.template)) this.running = this.values;
    this.object.spec.template = template;
  }

  release() {
    const { template } = this.object.spec;
    this.setTemplate({
      ...template,
      metadata: { ...template.metadata, labels: { release: `${template.metadata.labels.release}+` } },
    });
    this.ownRollout = { dependencies: this.input().dependencies };
  }

  reconcile({ replyLost = false } = {}) {
    // A planner that changed its input would throw here.
    const { status, restart } = planReload(deepFreeze(this.input()));
    [this.record, this.ownRollout] = [status.record, undefined];
    if (!restart) return;

    this.store();
    this.setTemplate(withStamps(this.object.spec.template, restart.stamps));
    this.object.metadata.annotations["undrift.dev/reloaded"] = restart.marker;
    this.restarts++;
    if (!replyLost) this.record = restart.statusAfter.record;
  }

  store() {
    this.stored = JSON.stringify(this.record);
  }

  crash() {
    [this.record, this.ownRollout] = [JSON.parse(this.stored), undefined];
  }
}

const edit = fc.tuple(fc.constant("edit"), fc.nat(2), fc.constantFrom("0", "1", "2"));
const events = (...more) =>
  fc.array(
    fc.oneof(
      edit,
      fc.constantFrom(["reconcile"], ["reconcile", { replyLost: true }], ["store"], ["crash"], ...more),
    ),
    { maxLength: 25, size: "max" },
  );

describe("reload: the planner under random histories", () => {
  for (const strategy of ["env-vars", "annotations", "opaque"]) {
    const settings = settingsOf([`--reload-strategy=${strategy}`]);

    it(`${strategy}: restarts exactly when the pods run other config, whenever it crashes`, () => {
      const property = fc.property(events(), (history) => {
        const model = new Model(settings);
        for (const [event, ...args] of [...history, ["reconcile"]]) {
          const [outdated, before] = [model.running.join() !== model.values.join(), model.restarts];
          model[event](...args);
          if (event !== "reconcile") continue;
          assert.deepEqual(model.running, model.values);
          assert.equal(model.restarts - before, Number(outdated));
        }
      });
      fc.assert(property, { seed: 2, numRuns: 80 });
    });

    it(`${strategy}: converges and goes silent beside the workload's own rollouts`, () => {
      const property = fc.property(events(["release"]), (history) => {
        const model = new Model(settings);
        for (const [event, ...args] of history) {
          model[event](...args);
          // The agent notes a rollout at once. A crash before it stores that is a documented limit.
          if (event === "release") for (const step of ["reconcile", "store"]) model[step]();
        }
        model.reconcile();
        assert.deepEqual(model.running, model.values);
        model.reconcile();
        model.store();
        const { restarts, stored } = model;
        model.crash();
        model.reconcile();
        model.store();
        assert.deepEqual([model.restarts, model.stored], [restarts, stored]);
      });
      fc.assert(property, { seed: 3, numRuns: 80 });
    });
  }

  it("leaves a change alone that Reloader has already stamped", () => {
    const model = new Model(settingsOf());
    model.edit(2, "1");
    const { hash } = model.input().dependencies.at(-1).source;
    model.setTemplate(
      withStamps(model.object.spec.template, [
        { container: "app", name: "STAKATER_C_CONFIGMAP", value: hash },
      ]),
    );
    model.reconcile();
    assert.deepEqual([model.restarts, model.record.last.phase], [0, "rolling"]);
  });

  it("does the same for a stamp of another strategy, but not for one that was there before", () => {
    for (const [ours, theirs] of [
      ["env-vars", "annotations"],
      ["annotations", "env-vars"],
      ["opaque", "env-vars"],
    ]) {
      const model = new Model(settingsOf([`--reload-strategy=${ours}`]));
      model.edit(2, "1");
      const input = model.input();
      const stamps = stampsFor({ ...input, causes: input.dependencies.slice(-1), strategy: theirs });
      model.setTemplate(withStamps(model.object.spec.template, stamps));
      const restarts = ["1", "2", "1"].map((value) => {
        model.edit(2, value);
        model.reconcile();
        return model.restarts;
      });
      assert.deepEqual(restarts, [0, 1, 2], `${ours} after ${theirs}`);
    }
  });

  it("takes a new baseline for another workload of the same name, or after losing its ledger", () => {
    for (const forget of [
      (model) => (model.object.metadata.uid = "new"),
      (model) => (model.record = undefined),
    ]) {
      const model = new Model(settingsOf());
      model.edit(2, "1");
      model.reconcile();
      model.edit(2, "2");
      forget(model);
      model.reconcile();
      assert.deepEqual(
        [model.restarts, model.record.count, model.record.sources["ConfigMap/c"].doubted],
        [1, 1, true],
      );
    }
  });
});
