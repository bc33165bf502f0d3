import assert from "node:assert/strict";
import { explainUnwritten } from "../../../agent/engine/write/write-result";
import { ApiError } from "../../../shared/kube/errors";

const explain = (status, message, cause?) => {
  const error = new ApiError(status, { message, details: { causes: cause && [{ reason: cause }] } });
  return explainUnwritten({ outcome: "failed", error }, "write it");
};

describe("a refused write", () => {
  const denial = 'secrets "a" is forbidden: User "u" cannot patch resource "secrets" in API group ""';

  for (const scope of [' in the namespace "kube-system"', " at the cluster scope"]) {
    it(`keeps the reason of an authorizer other than RBAC,${scope}`, () => {
      const reason = "GKE Warden authz [denied by managed-namespaces-limitation]: the namespace is managed";
      const { condition, retry } = explain(403, `${denial}${scope}: ${reason}`);
      assert.deepEqual([condition.reason, retry], ["Forbidden", true]);
      assert.ok(condition.message.includes(reason));
      assert.doesNotMatch(condition.message, /RBAC/);
    });

    it(`names the rule that RBAC lacks,${scope}`, () => {
      for (const reason of ["", ': RBAC: role.rbac.authorization.k8s.io "gone" not found'])
        assert.match(
          explain(403, `${denial}${scope}${reason}`).condition.message,
          /RBAC lacks patch on secrets/,
        );
    });
  }

  it("is tried again unless the server's own validation refused it", () => {
    const webhook = 'admission webhook "w" denied the request';
    for (const [retried, ...refusal] of [
      [false, 422, 'Secret "a" is invalid: data: Too long', "FieldValueTooLong"],
      [false, 413, "Request entity too large"],
      [true, 422, `${webhook}: Secret "a" is invalid`, "FieldValueInvalid"],
      [true, 422, "the server rejected our request due to an error in our request"],
      [true, 400, webhook],
      [true, 403, 'secrets "a" is forbidden: exceeded quota: q'],
    ]) {
      const { retry, requeueAfterMs } = explain(...refusal);
      assert.equal(Boolean(retry) || requeueAfterMs !== undefined, retried, refusal.join(" "));
    }
  });
});
