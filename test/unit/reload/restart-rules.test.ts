import assert from "node:assert/strict";
import { configMapsInArguments } from "../../../shared/features/reload/arguments";
import { compileNames, matchesName } from "../../../shared/features/reload/names";
import { referencesOf, unmountedSources } from "../../../shared/features/reload/references";
import { readPodSpec } from "../../../shared/kube/pod-template";
import { configMap, deployment } from "../../lab/builders";
import { dependenciesOf, settingsOf, workloadOf } from "./world";

const R = "reloader.stakater.com";
const AUTO = { [`${R}/auto`]: "true" };
const NAMED = { [`configmap.${R}/reload`]: "other, app" };
const SEARCH = { [`${R}/search`]: "true" };
const EXCLUDED = { [`configmaps.exclude.${R}/reload`]: "x, app ," };

describe("reload: the decision table", () => {
  const rows = [
    ["SourceKindOff", { own: AUTO, flags: ["--resources-to-ignore=configMaps"] }],
    ["SourceNotSelected", { own: NAMED, flags: ["--resource-label-selector=a:b"] }],
    ["SourceIgnored", { own: NAMED, marks: { [`${R}/ignore`]: "true" } }],
    ["Auto", { own: AUTO, marks: { [`${R}/ignore`]: "True" } }],
    ["Auto", { own: { ...AUTO, [`${R}/ignore`]: "true" } }],
    ["SourceExcluded", { own: { ...NAMED, ...EXCLUDED } }],
    ["Auto", { inner: { ...AUTO, ...EXCLUDED } }],
    ["Named", { own: { ...NAMED, [`${R}/auto`]: "false" }, mounted: false }],
    ["Matched", { own: SEARCH, marks: { [`${R}/match`]: "true" } }],
    ["NoMatch", { own: SEARCH, marks: { [`${R}/match`]: "1" } }],
    ["Auto", { own: { ...SEARCH, [`${R}/auto`]: "T" } }],
    ["Auto", { own: { [`${R}/auto`]: "false", [`configmap.${R}/auto`]: "1" } }],
    ["AutoOff", { own: { [`${R}/auto`]: " true" } }],
    ["AutoReloadAll", { flags: ["--auto-reload-all"] }],
    ["AutoReloadAll", { own: { [`${R}/auto`]: "" }, flags: ["--auto-reload-all"] }],
    ["AutoOff", { own: { [`${R}/auto`]: "false" }, flags: ["--auto-reload-all"] }],
    ["NotAsked", { own: { [`${R}/search`]: "" }, inner: AUTO }],
    ["Auto", { own: { [`secret.${R}/reload`]: "db" }, inner: AUTO }],
    ["Auto", { own: { "example.com/auto": "true" }, flags: ["--auto-annotation=example.com/auto"] }],
    [
      "NotAsked",
      { own: { ...AUTO, ...SEARCH, [`${R}/search`]: "no" }, flags: ["--auto-annotation=example.com/auto"] },
    ],
    [undefined, { own: AUTO, mounted: false }],
  ];
  for (const [decision, row] of rows) {
    it(`${decision}: ${JSON.stringify(row)}`, () => {
      const { own, inner, marks, flags, mounted = true } = row;
      const settings = settingsOf(flags);
      const config = configMap("shop/app", {}, { annotations: marks });
      const object = deployment("shop/web", { annotations: own, mounts: mounted ? [config] : [] });
      object.spec.template.metadata.annotations = inner;
      const dependencies = dependenciesOf(workloadOf(object, settings), [config], settings);
      assert.equal(dependencies.find(({ name }) => name === "app")?.decision, decision);
    });
  }

  it("anchors patterns as Reloader does", () => {
    const matches = (entry, name) => matchesName(compileNames([entry]), name);
    assert.deepEqual(
      ["a-x", "x-b", "x-a"].map((name) => matches("a|b", name)),
      [true, true, false],
    );
    assert.deepEqual(
      ["a.b", "a-b", "a.bc", "A.b"].map((name) => matches("a.b", name)),
      [true, true, false, false],
    );
  });

  it("skips patterns past its limits, and keeps plain names", () => {
    for (const entries of [
      Array(201).fill("a.b"),
      Array(11).fill("a{1000}"),
      Array(5).fill("a.".repeat(2000)),
    ]) {
      const matcher = compileNames([...entries, "plain"]);
      assert.match(matcher.problems.join(), /past the limits/);
      assert.ok(matchesName(matcher, "plain"));
    }
  });
});

describe("reload: references", () => {
  const found = (spec) =>
    referencesOf(readPodSpec(spec)).map(
      ({ kind, name, container, keys }) => `${kind} ${name} ${container} ${keys ?? "all"}`,
    );
  const mounting = (name, volume, subPath?) => ({ name, volumeMounts: [{ name: volume, subPath }] });

  it("finds every site, with the keys that it uses", () => {
    const volumes = [
      { name: "a", configMap: { name: "items", items: [{ key: "y" }, { key: "x" }] } },
      { name: "b", secret: { secretName: "one-file" } },
      { name: "c", projected: { sources: [{ configMap: { name: "p" } }, { secret: { name: "p" } }] } },
      {
        name: "d",
        csi: { volumeAttributes: { secretProviderClass: "vault" }, nodePublishSecretRef: { name: "no" } },
      },
      { name: "e", configMap: { name: "unmounted" } },
    ];
    const app = {
      name: "app",
      volumeMounts: [{ name: "a" }, { name: "b", subPath: "tls.crt" }, { name: "c" }, { name: "d" }],
      env: [
        { valueFrom: { secretKeyRef: { name: "one-file", key: "token" } } },
        { valueFrom: { configMapKeyRef: { name: "k", key: "k" } } },
      ],
      envFrom: [{ secretRef: { name: "s" } }, { configMapRef: { name: "k" } }],
    };
    const spec = { volumes, containers: [app], imagePullSecrets: [{ name: "no" }] };
    assert.deepEqual(found(spec), [
      "ConfigMap items app x,y",
      "Secret one-file app tls.crt,token",
      "ConfigMap p app all",
      "Secret p app all",
      "SecretProviderClass vault app all",
      "ConfigMap k app all",
      "Secret s app all",
    ]);
    assert.deepEqual(unmountedSources(readPodSpec(spec)), [{ kind: "ConfigMap", name: "unmounted" }]);
  });

  it("picks the container that Reloader stamps, and looks past an unmounted first volume", () => {
    const volumes = ["first", "second"].map((name) => ({ name, configMap: { name: "c" } }));
    const reading = (name) => ({ name, envFrom: [{ configMapRef: { name: "c" } }] });
    const target = (containers, initContainers = []) =>
      found({ volumes, containers, initContainers })[0].split(" ")[2];
    assert.equal(target([reading("a"), mounting("b", "first")]), "b");
    assert.equal(target([{ name: "a" }, reading("b")], [mounting("init", "first")]), "a");
    assert.equal(target([{ name: "a" }, reading("b")], [reading("init")]), "b");
    assert.equal(target([{ name: "a" }, { name: "b" }], [reading("init")]), "a");
    assert.equal(target([{ name: "a" }, mounting("b", "second")]), "b");
  });

  it("takes a field of the wrong shape for absent", () => {
    for (const spec of [
      null,
      "text",
      { containers: 7, volumes: [null] },
      { containers: [{ env: {}, envFrom: [{ secretRef: 1 }] }] },
    ]) {
      assert.deepEqual(found(spec), []);
    }
  });

  it("finds ConfigMaps of the workload's own namespace in arguments", () => {
    const env = [
      { name: "NS", valueFrom: { fieldRef: { fieldPath: "metadata.namespace" } } },
      { name: "CM", value: "from-env" },
    ];
    const named = (...args) =>
      configMapsInArguments(readPodSpec({ containers: [{ args, env }] }), "shop").map(({ name }) => name);
    assert.deepEqual(
      named("--configmap=$(NS)/a", "--tcp-services-configmap", "shop/b", "-nginx-configmaps=$(CM)"),
      ["a", "b", "from-env"],
    );
    const others = [
      "--configmap=other/a",
      "--configmap=$(UNSET)/a",
      "--enable-configmap=true",
      "--configmap-namespace=shop",
      "--configmap=/etc/a",
      "--watch-configmaps",
      "--v=2",
    ];
    assert.deepEqual(named(...others), []);
  });
});
