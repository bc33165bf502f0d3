import assert from "node:assert/strict";
import { findManifestLocations, mayContainManifest } from "../../../shared/manifests/match/find-manifest";
import { parseManifests } from "../../../shared/manifests/parse/parse";
import {
  mergeSummaries,
  piecesToSummarize,
  summarizeFile,
} from "../../../shared/manifests/render/file-summary";
import { Layout } from "../../../shared/manifests/render/layout";
import { namePattern, substitute } from "../../../shared/manifests/render/variables";
import { originOf } from "../../../shared/protocol/origin";
import { ref } from "../client/fixtures";

/** `#{A}` stands for Flux's own form, which a linter takes for a slip. */
const flux = (text) => text.replaceAll("#", "$");
const factsIn = (text) =>
  mergeSummaries([...piecesToSummarize(text)].map((piece) => summarizeFile(parseManifests(piece).manifests)));
const layoutOf = (files) =>
  new Layout(Object.entries(files).map(([path, text]) => [`/repo/${path}`, factsIn(text)]));
const applier = (postBuild) =>
  `apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: { name: a }\nspec: { path: app, postBuild: ${postBuild} }`;
const settings = (name, data) =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: ${name} }\ndata: ${data}`;

describe("Flux's variables", () => {
  const values = new Map([
    ["A", "a.b.c"],
    ["EMPTY", ""],
  ]);
  const cases = [
    ["x-#{A}", "x-a.b.c"],
    ["#{A:=x}#{B:=y}#{EMPTY:-z}", "a.b.cyz"],
    ["#{A/./-} #{A//./-} #{A/.c}", "a-b.c a-b-c a.b"],
    ["##{A} #{B} #{A:1:2}", "##{A} #{B} #{A:1:2}"],
  ];
  for (const [text, expected] of cases)
    it(`make ${flux(text)} ${flux(expected)}`, () =>
      assert.equal(substitute(flux(text), { values, isComplete: true }), flux(expected)));

  it("become wildcards when unknown, unless escaped", () =>
    assert.deepEqual(["#{A}-web", "##{A}", "{{ .a }}"].map(flux).map(namePattern), [
      "*-web",
      undefined,
      undefined,
    ]));

  const nameIn = (files, name) =>
    layoutOf(files)
      .placementOf("/repo/app/web.yaml")
      .of({ ...ref("Deployment a/web"), name: flux(name) })[0].name;
  const from = (...sources) =>
    `substituteFrom: [${sources.map((source) => `{ kind: ${source.replace(" ", ", name: ")} }`)}]`;

  it("come from the Kustomization, then its last ConfigMap, and of namesakes from the nearest", () => {
    const files = {
      "prod/ks.yaml": applier(`{ substitute: { A: own }, ${from("ConfigMap one", "ConfigMap two")} }`),
      "prod/vars/all.yaml": `${settings("one", "{ A: a1, B: b1, C: c1 }")}\n---\n${settings("two", "{ B: b2 }")}`,
      "test/vars.yaml": settings("one", "{ C: wrong }"),
    };
    assert.equal(nameIn(files, "#{A}-#{B}-#{C}-#{D:=d}"), "own-b2-c1-d");
  });

  it("take no default while a Secret may set the name", () =>
    assert.equal(nameIn({ "ks.yaml": applier(`{ ${from("Secret vars")} }`) }, "#{D:=d}-web"), "*-web"));
});

describe("a workspace's layout", () => {
  it("follows a file that changes or goes", () => {
    const layout = layoutOf({ "app/kustomization.yaml": "resources: [web.yaml]\nnamespace: a\nimages: []" });
    const placement = () => layout.placementOf("/repo/app/web.yaml");
    const known = () => [placement().of(ref("Deployment web")), layout.usesOf("/repo/app/web.yaml")];
    assert.deepEqual(known(), [[ref("Deployment a/web")], [{ folder: "/repo/app", isChart: false }]]);
    layout.set("/repo/app/kustomization.yaml", undefined);
    assert.deepEqual(known(), [[ref("Deployment web")], []]);
  });

  it("reads a long document by its outline, and one with no facts not at all", () => {
    const bulk = `spec:\n  template:\n    spec:\n      containers:\n${"          - name: x\n".repeat(5000)}`;
    const text = `kind: CustomResourceDefinition\n${bulk}---\napiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\n${bulk}`;
    assert.deepEqual(
      [...piecesToSummarize(text)].map(({ length }) => length < 200),
      [true],
    );
    assert.deepEqual(factsIn(text).workloads, [ref("Deployment web")]);
    const [flat] = piecesToSummarize(`kind: ConfigMap\ndata:\n${"  key: value\n".repeat(5000)}`);
    assert.ok(flat.length <= 12_001 && flat.endsWith("value\n"));
    assert.deepEqual([...piecesToSummarize("{{- if .Values.on }}\nkind: Deployment\n")], []);
  });
});

describe("the manifest of a live object", () => {
  const AUTO = '{ reloader.stakater.com/auto: "true" }';
  const RELEASE = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: { name: shop, namespace: a }
spec:
  values:
    controllers:
      jobs:
        annotations: ${AUTO}
      web:
        annotations: ${AUTO}`;
  const released = (part) => ({
    labels: {
      "helm.toolkit.fluxcd.io/name": "shop",
      "helm.toolkit.fluxcd.io/namespace": "a",
      "app.kubernetes.io/controller": part,
    },
  });
  const workload = "apiVersion: apps/v1\nkind: Deployment\nmetadata: { name: web }";
  const cases = {
    "its controller's block in a HelmRelease": [
      { "a.yaml": RELEASE },
      "Deployment a/x",
      released("web"),
      [[9, true, 0]],
    ],
    "no other release": [
      { "a.yaml": RELEASE.replace("namespace: a", "namespace: b") },
      "Deployment a/x",
      released("web"),
      [],
    ],
    "a Certificate, by a guess": [
      {
        "a.yaml":
          "apiVersion: cert-manager.io/v1\nkind: Certificate\nmetadata: { name: c }\nspec: { secretName: tls }",
      },
      "Secret a/tls",
      {},
      [[0, false, 5]],
    ],
    "an overlay's commonAnnotations": [
      {
        "kustomization.yaml": `resources: [w.yaml]\nnamespace: a\nnamePrefix: x-\ncommonAnnotations: ${AUTO}`,
        "w.yaml": workload,
      },
      "Deployment a/x-web",
      {},
      [[3, true, 0]],
    ],
    "its own manifest, under a prefix": [
      { "w.yaml": workload, "kustomization.yaml": "resources: [w.yaml]\nnamespace: a\nnamePrefix: x-" },
      "Deployment a/x-web",
      {},
      [[0, true, 2]],
    ],
  };
  for (const [name, [files, object, metadata, expected]] of Object.entries(cases)) {
    it(`is ${name}`, () => {
      const [[path, text]] = Object.entries(files);
      const wanted = { object: ref(object), origin: originOf(metadata), feature: "reload" };
      const places = findManifestLocations(
        wanted,
        parseManifests(text).manifests,
        layoutOf(files).placementOf(`/repo/${path}`),
      );
      assert.deepEqual(
        places.map(({ line, exact, rank }) => [line, exact, rank]),
        expected,
      );
      assert.ok(mayContainManifest(text, wanted));
    });
  }
});
