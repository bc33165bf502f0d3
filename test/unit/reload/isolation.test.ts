import assert from "node:assert/strict";
import { planReload } from "../../../shared/features/reload/plan/plan";
import { reportOnWorkload } from "../../../shared/features/reload/report/workload-report";
import { deployment, secret } from "../../lab/builders";
import { inputOf } from "./world";

const R = "reflector.v1.k8s.emberstack.com";
const ALLOWED = { [`${R}/reflection-allowed`]: "true" };
const AUTO = { "reloader.stakater.com/auto": "true" };

/** All that follows for a workload whose declared mirror goes from one guess to another. */
function outcome(before, after = before, reflects = "vault/pin") {
  const mirror = (pin) => secret("shop/guess", { pin }, { annotations: { [`${R}/reflects`]: reflects } });
  const web = deployment("shop/web", { annotations: AUTO, mounts: [mirror("")] });
  const stored = planReload(inputOf(web, [mirror("1234"), ...before])).status.record;
  const input = inputOf(web, [mirror("5678"), ...after], { stored });
  const { status, restart, blocked } = planReload(input);
  return {
    stamps: restart?.stamps,
    changes: restart?.statusAfter.record.last.changes,
    findings: reportOnWorkload(input, status, blocked?.condition),
  };
}

describe("reload: a mirror of a source that does not allow its namespace", () => {
  const pin = (value, annotations, more = {}) => ({
    ...secret("vault/pin", { pin: value }, { annotations }),
    ...more,
  });

  for (const [title, annotations, more] of [
    ["allows nothing", {}],
    ["only chooses keys", { "undrift.dev/reflect-keys": "other" }],
    ["allows other names", { ...ALLOWED, [`${R}/reflection-allowed-namespaces`]: "billing" }],
    ["allows other labels", { ...ALLOWED, [`${R}/reflection-allowed-namespaces-selector`]: "team=billing" }],
    ["has a rule that cannot be read", { ...ALLOWED, [`${R}/reflection-allowed-namespaces`]: "*" }],
    ["is Helm's", ALLOWED, { type: "helm.sh/release.v1" }],
  ]) {
    it(`behaves as if there were no source, if that ${title}`, () => {
      for (const value of ["1234", "5678", "0000"])
        assert.deepEqual(outcome([pin(value, annotations, more)]), outcome([]));
    });
  }

  it("does so from the moment that the allowance is withdrawn", () => {
    for (const value of ["1234", "5678", "0000"])
      assert.deepEqual(outcome([pin("1234", ALLOWED)], [pin(value, {})]), outcome([]));
  });

  it("does so if the source's namespace is excluded from mirroring", () => {
    const source = secret("excluded/pin", { pin: "1234" }, { annotations: ALLOWED });
    assert.deepEqual(outcome([source], [source], "excluded/pin"), outcome([]));
  });

  it("learns nothing of keys that are not chosen", () => {
    const chosen = { ...ALLOWED, "undrift.dev/reflect-keys": "ca.crt" };
    assert.deepEqual(outcome([pin("1234", chosen)]), outcome([pin("0000", chosen)]));
  });

  it("learns nothing of the source behind an allowed mirror", () => {
    const middle = secret(
      "relay/pin",
      { pin: "9" },
      { annotations: { ...ALLOWED, [`${R}/reflects`]: "vault/pin" } },
    );
    const through = (...more) => outcome([middle, ...more], undefined, "relay/pin");
    assert.deepEqual(through(pin("1234", {})), through());
  });

  it("shares a change's id, and so its hold after stalls, only with a source that allows it", () => {
    const own = outcome([]).changes;
    assert.deepEqual(outcome([], [], "vault/other").changes, own);
    assert.notDeepEqual(outcome([pin("5678", ALLOWED)]).changes, own);
  });

  it("waits for the repair if the source does allow it, also by a label", () => {
    const byLabel = { ...ALLOWED, [`${R}/reflection-allowed-namespaces-selector`]: "team=shop" };
    assert.equal(outcome([pin("1234", byLabel)]).findings[0].reason, "AwaitingMirror");
  });
});
