import assert from "node:assert/strict";
import { dryRunTrigger } from "../../../shared/features/trigger/firing/dry-run";
import { sampleFor } from "../../../shared/features/trigger/firing/sample";
import { from, specOf } from "./helpers";

const resource = { apiVersion: "v1", kind: "Secret", metadata: { name: "db" } };
const parameters = [from("body.env", "metadata.labels.env")];
const k8s = { operation: "update", liveObject: true, source: { resource }, parameters };
const spec = specOf({ triggers: [{ template: { name: "stamp", k8s } }] });

async function outputOf(cluster) {
  const sample = { push: { body: { env: "prod" } } };
  const sensor = { namespace: "shop", name: "s" };
  return (await dryRunTrigger({ sensor, spec, sample, cluster, now: 0 })).join("\n");
}

describe("a dry run of a Sensor", () => {
  it("starts from a sample with the paths that the Sensor reads", () => {
    assert.deepEqual(sampleFor(spec), { push: { body: { env: "" } } });
  });

  it("shows the request without a Secret's values", async () => {
    const text = await outputOf({
      isNamespaced: async () => true,
      get: async () => ({ ...resource, data: { password: "aHVudGVyMg==" } }),
      requestLine: async () => "PUT /db",
      write: async () => undefined,
    });
    assert.match(text, /push: passed\n\nTrigger stamp\n {2}PUT \/db\n/);
    assert.match(
      text,
      /env: prod\n[\s\S]*password: "\[hidden\]"\n {2}Dry run: Secret shop\/db would be updated/,
    );
  });

  it("does not guess a live object with no connection", async () => {
    assert.match(await outputOf(undefined), /Connect to see this request/);
  });
});
