import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { stringify } from "yaml";
import { secret, useLab, writeKubeconfig } from "../../lab";
import { marksOfRendering, openRepository } from "../../lab/rendering";
import { folderOf, runTool } from "../../lab/tools";

const variable = (name) => `$\{${name}}`;
const object =
  (apiVersion, kind) =>
  (name, spec, namespace = "flux") =>
    stringify({ apiVersion, kind, metadata: { name, namespace }, spec });
const flux = object("kustomize.toolkit.fluxcd.io/v1", "Kustomization");
const release = object("helm.toolkit.fluxcd.io/v2", "HelmRelease");
const application = object("argoproj.io/v1alpha1", "Application");
const settings = (name, data) => stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data });

const CHART = {
  "chart/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
  "chart/values.yaml": "a: chart\nb: chart\nc: chart\nd: chart\n",
  "chart/templates/settings.yaml": `apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  a: {{ .Values.a }}
  b: {{ .Values.b }}
  c: {{ .Values.c }}
  d: {{ .Values.d }}
  random: {{ randAlpha 12 | quote }}
  revision: "{{ .Release.Revision }}"
`,
};
const LOCAL_CHART = { spec: { chart: "./chart", sourceRef: { kind: "GitRepository", name: "own" } } };

describe("rendering as Flux, Argo CD and Helm would", function () {
  this.timeout(180_000);
  const lab = useLab();

  async function repositoryOf(files) {
    const root = folderOf(files);
    const { render } = await openRepository(root, lab.kube);
    const rendering = (file, options?) => render(`${root}/${file}`, options);
    return {
      root,
      rendering,
      objects: async (file) => (await rendering(file)).objects.map(({ object }) => object),
      failures: async (file, options?) =>
        (await rendering(file, options)).failures.map(({ reason }) => reason),
      /** Each mark, after the text of its line. */
      async marks(file) {
        const marks = await marksOfRendering(`${root}/${file}`, await rendering(file), lab.kube);
        return marks.map(({ line, text }) => `${files[file].split("\n")[line].trim()} → ${text}`);
      },
    };
  }
  const live = (namespace, name, data) =>
    lab.kube.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { namespace, name }, data });
  const helm = (...args) =>
    runTool("helm", args, writeKubeconfig(`${folderOf({})}/kubeconfig`, lab.kube.credentials));

  it("follows a Flux Kustomization of a folder with no kustomization, and what its parent patches into it", async () => {
    const namespace = await lab.namespace("shop");
    const patch = "- op: replace\n  path: /data/patched\n  value: by-flux\n";
    const substitutes = { spec: { postBuild: { substituteFrom: [{ kind: "ConfigMap", name: "vars" }] } } };
    const repository = await repositoryOf({
      "cluster/root.yaml": flux("root", {
        path: "./cluster",
        patches: [
          {
            target: { name: "shop" },
            patch: stringify({ apiVersion: "v1", kind: "Any", metadata: { name: "any" }, ...substitutes }),
          },
        ],
      }),
      "cluster/vars.yaml": settings("vars", { REGION: "eu" }),
      "cluster/shop.yaml": flux("shop", {
        path: "./apps/shop",
        targetNamespace: namespace,
        commonMetadata: { labels: { team: "shop" } },
        patches: [{ target: { kind: "ConfigMap" }, patch }],
      }),
      "apps/shop/deep/web.yaml": settings("web", {
        region: variable("REGION"),
        unset: variable("OTHER"),
        patched: "base",
      }),
    });
    await live(namespace, "web", { region: "us", unset: "anything", patched: "base" });
    assert.deepEqual(await repository.marks("apps/shop/deep/web.yaml"), [
      `region: ${variable("REGION")} → prod has us`,
    ]);
    assert.deepEqual(await repository.marks("cluster/shop.yaml"), [
      "team: shop → not in shop",
      "value: by-flux → patched: shop has base",
    ]);
  });

  it("takes a HelmRelease's values from the chart, a generated ConfigMap, itself and a patch", async () => {
    const namespace = await lab.namespace("shop");
    const repository = await repositoryOf({
      ...CHART,
      "app/release.yaml": release("web", {
        chart: LOCAL_CHART,
        valuesFrom: [{ kind: "ConfigMap", name: "more" }],
        values: { c: "own", d: "own" },
      }),
      "app/more.yaml": "b: more\nc: more\n",
      "app/patch.yaml": release("web", { values: { d: "patch" } }),
      "app/kustomization.yaml": stringify({
        namespace,
        resources: ["release.yaml"],
        patches: [{ path: "patch.yaml" }],
        configMapGenerator: [
          { name: "more", files: ["values.yaml=more.yaml"], options: { disableNameSuffixHash: true } },
        ],
      }),
    });
    await live(namespace, "web", { a: "1", b: "2", c: "3", d: "4", random: "other", revision: "7" });
    const expected = {
      "chart/values.yaml": /^a: chart → \S+ has 1$/,
      "app/more.yaml": /^b: more → \S+ has 2$/,
      "app/release.yaml": /^c: own → \S+ has 3$/,
      "app/patch.yaml": /^d: patch → \S+ has 4$/,
    };
    for (const [file, mark] of Object.entries(expected))
      assert.match((await repository.marks(file)).join("\n"), mark);
  });

  it("shows nothing that depends on a Secret's values, and compares nothing without them", async () => {
    const namespace = await lab.namespace("shop");
    const spec = { chart: LOCAL_CHART, valuesFrom: [{ kind: "Secret", name: "private" }] };
    const repository = await repositoryOf({ ...CHART, "release.yaml": release("web", spec, namespace) });
    assert.deepEqual(await repository.failures("chart/values.yaml"), ["NotRendered"]);
    await lab.kube.apply(secret(`${namespace}/private`, { "values.yaml": "a: hunter2" }));
    const [{ data }] = await repository.objects("chart/values.yaml");
    assert.deepEqual([data.a, data.b], ["{{ not compared }}", "chart"]);
  });

  it("compares a chart that is not in the workspace by the manifest that Helm has stored", async () => {
    const namespace = await lab.namespace("shop");
    const chart = { spec: { chart: "web", sourceRef: { kind: "HelmRepository", name: "far" } } };
    const spec = { chart, valuesFrom: [{ kind: "Secret", name: "private" }], values: { a: "own" } };
    const repository = await repositoryOf({ "release.yaml": release("web", spec, namespace) });
    assert.deepEqual(await repository.failures("release.yaml"), ["NotRendered"]);
    await helm("install", "web", `${folderOf(CHART)}/chart`, `-n=${namespace}`, "--set=a=own,d=hunter2");
    assert.deepEqual(await repository.marks("release.yaml"), []);
    assert.doesNotMatch(JSON.stringify(await repository.objects("release.yaml")), /hunter2/);
    await lab.kube.patch(`ConfigMap ${namespace}/web`, { data: { a: "1", b: "2" } });
    assert.deepEqual(await repository.marks("release.yaml"), [
      "a: own → prod has 1",
      "apiVersion: helm.toolkit.fluxcd.io/v2 → web b: prod has 2",
    ]);
  });

  it("finds the values file that a release was installed with", async () => {
    const namespace = await lab.namespace("shop");
    const files = {
      ...CHART,
      "chart/Chart.yaml": `apiVersion: v2\nname: ${namespace}\nversion: 1.0.0\n`,
      "chart/values-eu.yaml": "a: eu\nb: big\n",
      "chart/values-us.yaml": "a: us\nb: big\n",
    };
    const repository = await repositoryOf(files);
    await helm(
      "install",
      "web",
      `${repository.root}/chart`,
      `-n=${namespace}`,
      `--values=${repository.root}/chart/values-eu.yaml`,
    );
    await lab.kube.patch(`ConfigMap ${namespace}/web`, { data: { a: "1" } });
    assert.deepEqual(await repository.marks("chart/values-eu.yaml"), ["a: eu → prod has 1"]);
    assert.deepEqual(
      [await repository.marks("chart/values-us.yaml"), await repository.marks("chart/values.yaml")],
      [[], []],
    );
  });

  it("follows an Application's values files, values and parameters", async () => {
    const namespace = await lab.namespace("shop");
    const helm = {
      releaseName: "site",
      valueFiles: ["../envs/prod.yaml"],
      values: "c: inline\nd: inline\n",
      parameters: [{ name: "d", value: "x,y" }],
    };
    const repository = await repositoryOf({
      ...CHART,
      "envs/prod.yaml": "b: file\n",
      "argo/web.yaml": application("web", { source: { path: "chart", helm }, destination: { namespace } }),
    });
    await live(namespace, "site", { a: "chart", b: "2", c: "3", d: "4" });
    assert.deepEqual(await repository.marks("envs/prod.yaml"), ["b: file → prod has 2"]);
    assert.deepEqual(await repository.marks("argo/web.yaml"), [
      "c: inline → prod has 3",
      "value: x,y → site d: prod has 4",
    ]);
  });

  it("follows an Application's kustomize settings and its folder of manifests", async () => {
    const source = (path, more) => ({ source: { path, ...more }, destination: { namespace: "there" } });
    const repository = await repositoryOf({
      "argo/all.yaml": [
        application("one", source("one", { kustomize: { namePrefix: "x-" } })),
        application("two", source("two", { directory: { recurse: true } })),
      ].join("---\n"),
      "one/kustomization.yaml": "resources: [a.yaml]\n",
      "one/a.yaml": settings("a", {}),
      "two/deep/b.yaml": settings("b", {}),
    });
    const objects = [
      ...(await repository.objects("one/a.yaml")),
      ...(await repository.objects("two/deep/b.yaml")),
    ];
    assert.deepEqual(
      objects.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`),
      ["there/x-a", "there/b"],
    );
  });

  it("marks both lines of a text of which a replacement sets a piece", async () => {
    const namespace = await lab.namespace("shop");
    const target = { select: { kind: "ConfigMap" }, fieldPaths: ["data.host"], options: { delimiter: "." } };
    const repository = await repositoryOf({
      "kustomization.yaml": stringify({
        namespace,
        resources: ["a.yaml"],
        replacements: [{ source: { kind: "ConfigMap" }, targets: [target] }],
      }),
      "a.yaml": settings("web", { host: "name.example.com" }),
    });
    await live(namespace, "web", { host: "other" });
    assert.match((await repository.marks("a.yaml")).join(), /^host: name.example.com → \S+ has other$/);
    assert.match((await repository.marks("kustomization.yaml")).join(), /^- data.host → web host: /);
  });

  it("marks the first line that differs in a generator's file", async () => {
    const namespace = await lab.namespace("shop");
    const generator = { name: "web", files: ["app.conf"], options: { disableNameSuffixHash: true } };
    const repository = await repositoryOf({
      "kustomization.yaml": stringify({ namespace, configMapGenerator: [generator] }),
      "app.conf": "one 1\ntwo 2\nthree 3\n",
    });
    await live(namespace, "web", { "app.conf": "one 1\ntwo 5\nthree 3\n" });
    assert.match((await repository.marks("app.conf")).join(), /^two 2 → data\[app.conf\]: differs in/);
  });

  it("runs no plugin, fetches nothing and names a missing tool", async () => {
    const repository = await repositoryOf({
      "plugin.yaml": application("one", { source: { path: "one", plugin: { name: "mine" } } }),
      "remote.yaml": application("two", { source: { repoURL: "https://charts.invalid", chart: "web" } }),
      "one/a.yaml": settings("a", {}),
      ...CHART,
      "local.yaml": release("web", { chart: LOCAL_CHART }),
    });
    assert.deepEqual(await repository.failures("one/a.yaml"), ["NotRendered"]);
    assert.deepEqual(await repository.failures("remote.yaml"), ["RemoteNotAllowed"]);
    assert.deepEqual(
      await repository.failures("chart/values.yaml", { tools: { helm: `${repository.root}/helm` } }),
      ["ToolMissing"],
    );
  });

  it("does not compare what SOPS has encrypted, nor the name that its hash gives", async () => {
    const repository = await repositoryOf({
      "kustomization.yaml": "namespace: a\nsecretGenerator:\n  - name: db\n    envs: [db.env]\n",
      "db.env": "password=ENC[AES256_GCM,data:AAAA,type:str]\n",
    });
    const [{ metadata, data }] = await repository.objects("kustomization.yaml");
    assert.deepEqual([metadata.name, data], ["{{ not compared }}", "{{ not compared }}"]);
  });

  it("runs a tool again only when something that the build read has changed", async () => {
    const repository = await repositoryOf({
      "app/kustomization.yaml": "resources: [a.yaml]\n",
      "app/a.yaml": settings("a", { n: "1" }),
      "other.yaml": "",
    });
    const [first] = await repository.objects("app/a.yaml");
    writeFileSync(`${repository.root}/other.yaml`, "changed: true\n");
    assert.equal((await repository.objects("app/a.yaml"))[0], first);
    writeFileSync(`${repository.root}/app/a.yaml`, settings("a", { n: "2" }));
    assert.deepEqual((await repository.objects("app/a.yaml"))[0].data, { n: "2" });
  });
});
