import assert from "node:assert/strict";
import { explain, explanationLines } from "../../../shared/client/explain/explain";
import { impactOf } from "../../../shared/client/explain/impact";
import { originOf } from "../../../shared/protocol/origin";
import { finding, ref, viewOf } from "./fixtures";

const SOURCE = ref("Secret certs/tls");
const CERTIFICATE = { ...ref("Certificate certs/wildcard"), apiVersion: "cert-manager.io/v1" };

/** A workload that uses the Secret tls of its namespace. */
function user(name, effect = {}, fields = {}) {
  const source = ref(`Secret ${name.split("/")[0]}/tls`);
  const rule = "a change restarts it, because the pods use it and auto is true";
  const effects = [{ source, restarts: true, rule, ...effect }];
  return finding(`Deployment ${name}`, { feature: "reload", related: [source], effects, ...fields });
}
const mirror = (namespace, fields = {}) =>
  finding(`Secret ${namespace}/tls`, { parent: SOURCE, related: [SOURCE], summary: "in sync", ...fields });
const origin = originOf({ annotations: { "cert-manager.io/certificate-name": "wildcard" } });
const source = finding("Secret certs/tls", {
  origin,
  summary: "1 mirror in sync",
  rule: "it is mirrored into every namespace",
});

describe("a chain", () => {
  const view = viewOf({ findings: [source, mirror("shop"), user("shop/web")] });
  const section = (object, title) =>
    explanationLines(view, object).join("\n").split(`${title}\n`)[1].split("\n\n")[0].split("\n");

  it("leads from a workload up to the Certificate", () =>
    assert.deepEqual(section(ref("Deployment shop/web"), "Comes from"), [
      "  [in-sync] Secret shop/tls: in sync (MirrorsCurrent, 5 min)",
      "    Link: a change restarts it, because the pods use it and auto is true",
      "      [in-sync] Secret certs/tls: 1 mirror in sync (MirrorsCurrent, 5 min)",
      "        Rule: it is mirrored into every namespace",
      "        Link: its source asks for an automatic mirror in this namespace",
      "          [no-finding] Certificate certs/wildcard",
    ]));

  it("leads from the Certificate down to the workload", () =>
    assert.deepEqual(
      section(CERTIFICATE, "Depending on it").flatMap((line) => /^ +\[\S+ \S+ \S+(?=:)/.exec(line) ?? []),
      [
        "  [in-sync] Secret certs/tls",
        "      [in-sync] Secret shop/tls",
        "          [in-sync] Deployment shop/web",
      ],
    ));

  it("ends in a cycle, and at 200 links", () => {
    const ring = [mirror("a"), finding("Secret certs/tls", { parent: ref("Secret a/tls") })];
    assert.equal(explain(viewOf({ findings: ring }).status, SOURCE).chain.upstream.length, 1);
    const many = Array.from({ length: 250 }, (_, index) => mirror(`n${index}`));
    const { downstream, omitted } = explain(viewOf({ findings: many }).status, SOURCE).chain;
    assert.deepEqual([downstream.length, omitted], [200, 50]);
  });
});

describe("the impact of a change", () => {
  const findings = [
    { ...source, state: "blocked", reason: "Paused" },
    mirror("shop"),
    mirror("taken", { state: "blocked", reason: "Paused" }),
    user("certs/own"),
    user("shop/web"),
    user("shop/picky", { keys: ["crt"] }),
    user("shop/searching", { restarts: false }),
    user("shop/paused", {}, { actions: ["resume"] }),
    user("shop/exempt", { restarts: false }, { state: "inactive" }),
    user("taken/web"),
  ];
  const names = (some) => some.map(({ object }) => `${object.namespace}/${object.name}`);
  const impact = () => impactOf(viewOf({ findings }).status.findings, SOURCE);

  it("is the mirrors that follow, and the workloads that would really restart", () => {
    const { mirrors, restarts, notRestarted } = impact();
    assert.deepEqual(names(mirrors), ["shop/tls"]);
    assert.deepEqual(names(restarts), ["certs/own", "shop/web", "shop/picky"]);
    assert.deepEqual(names(notRestarted), ["shop/searching", "shop/paused", "shop/exempt"]);
  });
});
