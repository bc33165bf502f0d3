import assert from "node:assert/strict";
import { withoutData } from "../../../agent/engine/write/redact";
import { progressOf } from "../../../shared/features/reload/model/progress";

describe("reload: a refusal that quotes the stamp of a Secret", () => {
  const image = `app@sha256:${"0a".repeat(32)}`;
  const refusal = (hash) => `${image} may not set STAKATER_DB_SECRET=${hash}`;
  const message = refusal("568f6b786af4d432b0493a67f06db0adacae15b8");

  it("loses the hash when the patch is refused", () => {
    assert.equal(withoutData(message, { kind: "Deployment", name: "web" }, []), refusal("<hash>"));
  });

  it("loses the hash when the new pods are refused", () => {
    const conditions = [{ type: "ReplicaFailure", status: "True", reason: "FailedCreate", message }];
    const causeOf = (kind, status) => progressOf(kind, { metadata: {}, status }).cause;
    assert.equal(causeOf("Deployment", { conditions }), `FailedCreate: ${refusal("<hash>")}`);
    assert.equal(causeOf("Rollout", { phase: "Degraded", message }), refusal("<hash>"));
  });
});
