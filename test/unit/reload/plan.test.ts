import assert from "node:assert/strict";
import fc from "fast-check";
import { digestOf } from "../../../shared/features/reload/model/content";
import { formatMarker } from "../../../shared/features/reload/model/marker";
import { stampsFor } from "../../../shared/features/reload/model/stamps";
import { withStamps } from "../../../shared/features/reload/model/template";
import {
  afterRestart,
  describeContents,
  updateRecord,
} from "../../../shared/features/reload/plan/update-record";
import { configMap, deployment } from "../../lab/builders";
import { dependenciesOf, settingsOf, workloadOf } from "./world";

/** The first two share a stamp variable. */
const NAMES = ["a.b", "a-b", "c"];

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
    this.visit();
    this.store();
  }

  sources() {
    return NAMES.map((name, index) => configMap(`shop/${name}`, { k: this.values[index] }));
  }

  situation() {
    const { settings, ownRollout } = this;
    const workload = workloadOf(this.object, settings);
    const dependencies = dependenciesOf(workload, this.sources(), settings);
    const digest = digestOf(describeContents(dependencies));
    return {
      workload,
      settings,
      dependencies,
      digest,
      marker: workload.marker,
      progress: workload.progress,
      stampsTemplate: true,
      ownRollout,
      now: 0,
    };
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
    this.ownRollout = { dependencies: this.situation().dependencies };
  }

  visit({ replyLost = false } = {}) {
    const situation = this.situation();
    const { record, due } = updateRecord(this.record, situation);
    [this.record, this.ownRollout] = [record, undefined];
    if (due.length === 0) return;

    this.store();
    const count = record.count + 1;
    const marker = formatMarker({ count, digest: situation.digest });
    const stamps = stampsFor({ ...situation, causes: due, strategy: this.settings.strategy, marker });
    this.setTemplate(withStamps(this.object.spec.template, stamps));
    this.object.metadata.annotations["undrift.dev/reloaded"] = marker;
    this.restarts++;
    if (!replyLost) this.record = afterRestart(record, due, situation, { count, stamps });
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
    fc.oneof(edit, fc.constantFrom(["visit"], ["visit", { replyLost: true }], ["store"], ["crash"], ...more)),
    { maxLength: 25, size: "max" },
  );

describe("reload: the planner under random histories", () => {
  for (const strategy of ["env-vars", "annotations", "opaque"]) {
    const settings = settingsOf([`--reload-strategy=${strategy}`]);

    it(`${strategy}: restarts exactly when the pods run other config, whenever it crashes`, () => {
      const property = fc.property(events(), (history) => {
        const model = new Model(settings);
        for (const [event, ...args] of [...history, ["visit"]]) {
          const [outdated, before] = [model.running.join() !== model.values.join(), model.restarts];
          model[event](...args);
          if (event !== "visit") continue;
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
          if (event === "release") for (const step of ["visit", "store"]) model[step]();
        }
        model.visit();
        assert.deepEqual(model.running, model.values);
        model.visit();
        model.store();
        const { restarts, stored } = model;
        model.crash();
        model.visit();
        model.store();
        assert.deepEqual([model.restarts, model.stored], [restarts, stored]);
      });
      fc.assert(property, { seed: 3, numRuns: 80 });
    });
  }

  it("leaves a change alone that Reloader has already stamped", () => {
    const model = new Model(settingsOf());
    model.edit(2, "1");
    const { hash } = model.situation().dependencies.at(-1).source;
    model.setTemplate(
      withStamps(model.object.spec.template, [
        { container: "app", name: "STAKATER_C_CONFIGMAP", value: hash },
      ]),
    );
    model.visit();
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
      const situation = model.situation();
      const stamps = stampsFor({ ...situation, causes: situation.dependencies.slice(-1), strategy: theirs });
      model.setTemplate(withStamps(model.object.spec.template, stamps));
      const restarts = ["1", "2", "1"].map((value) => {
        model.edit(2, value);
        model.visit();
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
      model.visit();
      model.edit(2, "2");
      forget(model);
      model.visit();
      assert.deepEqual(
        [model.restarts, model.record.count, model.record.sources["ConfigMap/c"].doubted],
        [1, 1, true],
      );
    }
  });
});
