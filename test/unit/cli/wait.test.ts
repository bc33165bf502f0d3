import assert from "node:assert/strict";
import { Progress } from "../../../agent/cli/wait/progress";
import { describeRef } from "../../../shared/kube/objects";
import { AgentStatus } from "../../../shared/protocol/status";
import { finding, ref, snapshot, watcher } from "../client/fixtures";

const [TLS, MIRROR, WEB] = ["Secret certs/tls", "Secret shop/tls", "Deployment shop/web"];
const source = (fields) => finding(TLS, { resourceVersion: "100", ...fields });
const mirror = (fields) => finding(MIRROR, { parent: ref(TLS), resourceVersion: "101", ...fields });
const web = (fields) =>
  finding(WEB, {
    feature: "reload",
    resourceVersion: "102",
    effects: [{ source: ref(MIRROR), restarts: true, rule: "" }],
    sourceVersions: { "Secret/tls": "101" },
    watchers: ["deployments"],
    ...fields,
  });
const LIVE = { [TLS]: "100", [MIRROR]: "101", [WEB]: "102" };

function laggards(target, findings, watchers = []) {
  const versions = { get: (object) => ({ resourceVersion: LIVE[describeRef(object)], features: [] }) };
  const progress = new Progress([ref(target)], new AgentStatus(snapshot({ findings, watchers })), versions);
  return [...progress.laggards.values()].map(({ object, reason }) => `${describeRef(object)} ${reason}`);
}

describe("what wait counts as current", () => {
  const unplanned = { resourceVersion: undefined, effects: undefined, sourceVersions: undefined };
  const cases = {
    "findings on the versions that the API server held": [[source(), mirror(), web()], []],
    "not a source's finding on an earlier version, which sorts later as text": [
      [source({ resourceVersion: "99" }), mirror(), web()],
      [`${TLS} NotSeen`],
    ],
    "not a workload that has yet to be checked against its mirror": [
      [source(), mirror(), web({ sourceVersions: { "Secret/tls": "90" } })],
      [`${MIRROR} NotSeen`],
    ],
    "not a source whose mirrors are being checked": [
      [source({ resourceVersion: undefined, state: "pending", reason: "Mirroring" }), mirror(), web()],
      [`${TLS} Mirroring`],
    ],
    "not a workload whose pods the agent cannot judge": [
      [source(), mirror(), web({ state: "inactive", reason: "PodsNotChecked" })],
      [`${WEB} PodsNotChecked`],
    ],
    "not a workload that may use the source, while its record is unreadable": [
      [source(), mirror(), web({ ...unplanned, state: "blocked", reason: "LedgerUnavailable" })],
      [`${WEB} LedgerUnavailable`],
    ],
    "not a finding on a stale watcher": [
      [source(), mirror(), web()],
      [`${WEB} Unconfirmed`],
      [watcher("deployments", { state: "stale" })],
    ],
  };
  for (const [name, [findings, expected, watchers]] of Object.entries(cases)) {
    it(name, () => {
      for (const target of [TLS, WEB]) assert.deepEqual(laggards(target, findings, watchers), expected);
    });
  }

  it("a source that another namespace claims to mirror, without being allowed", () => {
    const claim = finding("Secret other/tls", { parent: ref(TLS), state: "blocked", reason: "NotAllowed" });
    assert.deepEqual(laggards(TLS, [source(), mirror(), web(), claim]), []);
  });
});
