import assert from "node:assert/strict";
import fc from "fast-check";
import { Findings } from "../../../agent/engine/findings/findings";
import { DeltaEncoder } from "../../../agent/serve/delta-encoder";
import { parseMessage } from "../../../shared/protocol/messages";
import { AgentStatus } from "../../../shared/protocol/status";
import { createLog } from "../../../shared/util/log";

const agent = {
  version: "1",
  namespace: "n",
  startedAt: "",
  features: [],
  dryRun: false,
  paused: false,
  loaded: true,
};
const rates = { windowSeconds: 60, requests: [], causes: [], observedWrites: [] };
const report = (name, state = "in-sync", message = "") => ({
  object: { apiVersion: "v1", kind: "Secret", namespace: "shop", name },
  ...{ state, reason: "Reason", summary: "", message },
});
const overTheWire = (message) => parseMessage(JSON.stringify(message));

function streamed() {
  const findings = new Findings(createLog("error", "text", () => {}));
  const feed = new DeltaEncoder({
    agent: () => agent,
    finding: (id) => findings.get(id),
    findings: () => findings.all(),
    watchers: () => [],
    rates: () => rates,
    activity: () => [],
    resyncs: () => [],
  });
  findings.changed.listen((id) => feed.findingChanged(id));
  const publish = (id, ...reports) => findings.publish({ id, feature: "test" }, reports);
  return { findings, feed, publish, client: new AgentStatus(overTheWire(feed.snapshot())) };
}

describe("findings and their stream", () => {
  it("leave a client with the agent's findings, however seldom it reads", () => {
    const reports = fc.array(fc.tuple(fc.constantFrom("a", "b"), fc.constantFrom("in-sync", "blocked")), {
      maxLength: 3,
    });
    const steps = fc.array(fc.record({ id: fc.constantFrom("x", "y"), reports, read: fc.boolean() }));
    const property = fc.property(steps, (history) => {
      const { findings, feed, publish, client } = streamed();
      for (const step of [...history, { id: "z", reports: [], read: true }]) {
        publish(step.id, ...step.reports.map((fields) => report(...fields)));
        const delta = step.read && feed.delta();
        if (delta) client.apply(overTheWire(delta));
      }
      const sorted = (list) => JSON.parse(JSON.stringify([...list].sort((a, b) => a.id.localeCompare(b.id))));
      assert.deepEqual(sorted(client.findings.values()), sorted(findings.all()));
      const { object } = report("a");
      assert.deepEqual(sorted(client.findingsOn(object)), sorted(findings.mentioning(object)));
    });
    fc.assert(property, { seed: 7, numRuns: 200 });
  });

  it("send nothing for a finding that is published again, and keep its age when only its words change", async () => {
    const { findings, feed, publish } = streamed();
    publish("x", report("a"));
    const { since } = feed.delta().findings[0];
    while (new Date().toISOString() === since) await new Promise(setImmediate);

    publish("x", report("a"));
    assert.equal(feed.delta(), undefined);
    publish("x", report("a", "in-sync", "other words"));
    assert.equal(findings.get("x").since, since);
    publish("x", report("a", "blocked"));
    assert.notEqual(findings.get("x").since, since);
  });

  it("send only the reference of a cached object that a report names", () => {
    const { findings, publish } = streamed();
    const { object } = report("source");
    const cached = { ...object, uid: "1", resyncToken: "private" };
    publish("x", {
      ...report("a"),
      changedSources: [cached],
      effects: [{ source: cached, restarts: true, rule: "" }],
      lastAction: { action: "reloaded", sources: [cached] },
      dueWrite: { action: "", drift: "" },
    });
    const { changedSources, effects, lastAction, dueWrite } = findings.get("x");
    assert.deepEqual(
      [changedSources, effects[0].source, lastAction.sources, dueWrite],
      [[object], object, [object], undefined],
    );
  });

  it("show a gap", () => {
    const { feed, client } = streamed();
    feed.heartbeat();
    assert.throws(() => client.apply(feed.heartbeat()), /jumped from message 0 to 2/);
  });

  it("pass over what a newer agent adds, and say which side to upgrade otherwise", () => {
    assert.deepEqual(overTheWire({ v: 1, seq: 1, at: "", type: "novel", more: 1 }), {
      v: 1,
      seq: 1,
      at: "",
      type: "heartbeat",
    });
    assert.throws(() => overTheWire({ v: 2 }), /Upgrade this client/);
    assert.throws(
      () => overTheWire({ v: 1, seq: 1, at: "", type: "delta", findings: [{}] }),
      /at findings\.0\.id/,
    );
  });
});
