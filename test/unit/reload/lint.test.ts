import assert from "node:assert/strict";
import { reload } from "../../../shared/features/reload/definition";
import { configMap, deployment, manifest, secret, statefulSet } from "../../lab/builders";

const R = "reloader.stakater.com";
const AUTO = { [`${R}/auto`]: "true" };
const PAUSE = `deployment.${R}/pause-period`;
const mounts = [configMap("shop/app")];

function web(own, inner?, options = {}, build = deployment) {
  const object = build("shop/web", { annotations: own, mounts, ...options });
  object.spec.template.metadata.annotations = inner;
  return object;
}

describe("reload: lint", () => {
  const cases = [
    ["auto with a mount", web(AUTO), []],
    ["the same key on both levels", web(AUTO, AUTO), []],
    ["a value that means false", web({ [`${R}/auto`]: "False" }), []],
    ["a value that Flux fills in", web({ ...AUTO, [PAUSE]: ["$", "{PAUSE}"].join("") }), []],
    ["a common annotation on a Service", manifest("v1", "Service", "shop/web", { annotations: AUTO }), []],
    [
      "template keys for a kind that the workload leaves open",
      web({ [`secret.${R}/reload`]: "db" }, AUTO),
      [],
    ],
    ["an unquoted boolean", web({ [`${R}/auto`]: true }), ["error UnquotedValue true"]],
    ["yes", web({ [`${R}/auto`]: "yes" }), ["warning NotTrue true"]],
    [
      "True where only true counts",
      configMap("shop/app", {}, { annotations: { [`${R}/match`]: "True" } }),
      ["warning NotTrue true"],
    ],
    ["a lookahead", web({ [`configmap.${R}/reload`]: "ok,(?!x)" }), ["error InvalidPattern"]],
    ["a glob", web({ [`configmap.${R}/reload`]: "app-**" }), ["error InvalidPattern"]],
    ["days", web({ ...AUTO, [PAUSE]: "1d" }), ["error InvalidDuration"]],
    ["a bad window", web({ ...AUTO, "undrift.dev/reload-window": "nightly" }), ["error InvalidWindow"]],
    ["a pause on the template", web(AUTO, { [PAUSE]: "1m" }), ["warning NeverRead"]],
    ["a pause on a StatefulSet", web({ ...AUTO, [PAUSE]: "1m" }, {}, {}, statefulSet), ["warning NeverRead"]],
    [
      "a template key that the workload's hides",
      web(AUTO, { [`secret.${R}/reload`]: "db" }),
      ["warning NeverRead"],
    ],
    ["ignore on a workload", web({ [`${R}/ignore`]: "true" }), ["warning NeverRead"]],
    ["auto on a ConfigMap", configMap("shop/app", {}, { annotations: AUTO }), ["hint NeverRead"]],
    ["auto with nothing", web(AUTO, {}, { mounts: [] }), ["hint NothingToWatch"]],
    [
      "auto with an argument",
      web({}, AUTO, { mounts: [], container: { args: ["--configmap=nginx"] } }),
      ["warning NothingToWatch nginx"],
    ],
    [
      "auto with an argument and a Secret",
      web(
        { ...AUTO, [`configmap.${R}/reload`]: "tcp" },
        {},
        { mounts: [secret("shop/webhook")], container: { args: ["--configmap=shop/nginx"] } },
      ),
      ["warning OnlyInArguments tcp,nginx"],
    ],
    [
      "an argument that is named",
      web({ ...AUTO, [`configmap.${R}/reload`]: "ng.*" }, {}, { container: { args: ["--configmap=nginx"] } }),
      [],
    ],
    ["an argument that is mounted", web(AUTO, {}, { container: { args: ["--configmap=app"] } }), []],
  ];
  for (const [name, object, expected] of cases) {
    it(name, () => {
      const lints = reload
        .lint(object)
        .map(({ severity, code, fix }) => [severity, code, fix?.value].filter(Boolean).join(" "));
      assert.deepEqual(lints, expected);
    });
  }

  it("points at the key, on the level where it is read", () => {
    const [{ path }] = reload.lint(web({}, AUTO, { mounts: [] }));
    assert.deepEqual(path, ["spec", "template", "metadata", "annotations", `${R}/auto`]);
  });
});
