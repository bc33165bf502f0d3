import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { stageChart } from "../../../scripts/package-chart";
import { OPERATOR_NAMES } from "../../../shared/features/rollout/operators";
import { render, toYaml } from "../../../shared/install/chart/render";
import { coalesceValues, renderChart } from "../../../shared/template/helm/chart";
import { VERSION } from "../../../shared/util/version";
import { agentRules, PROJECT_ROOT, parseManifests, temporaryDirectory } from "../../lab";
import { fileOf, folderOf, runTool } from "../../lab/tools";
import { bundledChart } from "./fixtures";

const SOURCE = join(PROJECT_ROOT, "agent/deploy");
const TRIGGERS = { enabled: true, namespaces: ["tenants"], scripts: true };

const EVERYTHING = {
  namespaces: ["shop", "123"],
  args: ["--reload-strategy=annotations", "--namespace-selector=a in (b, c)"],
  env: [{ name: "ALERT_ON_RELOAD", value: "true" }],
  envFrom: [{ secretRef: { name: "alerts" } }],
  files: { "profiles.yaml": "profiles: []\n", "a.txt": "<on> & 'é'" },
  extraVolumes: [{ name: "ca", secret: { secretName: "ca" } }],
  extraVolumeMounts: [{ name: "ca", mountPath: "/etc/ca" }],
  serviceAccount: { annotations: { "example.com/role": "main" } },
  dryRun: true,
  ha: { enabled: true, replicas: 3 },
  triggers: { ...TRIGGERS, namespace: "sensors", args: ["--trigger-http-allow=example.com"] },
  imagePullSecrets: [{ name: "pull" }],
  resources: { limits: { memory: "1Gi" } },
  podSecurityContext: { runAsUser: null, runAsGroup: null },
  nodeSelector: { pool: "system" },
  tolerations: [{ operator: "Exists" }],
  affinity: {
    podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: "zone" }] },
  },
  topologySpreadConstraints: [{ maxSkew: 1, topologyKey: "zone", whenUnsatisfiable: "ScheduleAnyway" }],
  priorityClassName: "high",
  commonLabels: { team: "platform", "app.kubernetes.io/name": "other" },
  podLabels: { team: "other", audited: "on" },
  podAnnotations: { "example.com/note": "yes" },
  rbac: {
    extraRules: [{ apiGroups: ["example.com"], resources: ["caches"], verbs: ["list"] }],
    viewers: [{ kind: "Group", name: "developers" }],
  },
};

const ODD_TEXTS = [
  "",
  "a\n",
  " a\n\n b\n---\n",
  "{{ .a }}",
  "a: #b",
  "2024-01-01",
  "12:30",
  "~",
  "\t\\'\"",
  "😀",
];

const SAME_EITHER_WAY = {
  "the defaults": {},
  OpenShift: { openShift: true },
  "one feature": { features: { reflect: false, rollout: false } },
  "triggers alone": { features: { reflect: false, reload: false, rollout: false }, triggers: TRIGGERS },
  "an image": {
    image: { repository: "example.com/undrift", digest: `sha256:${"a".repeat(64)}` },
    files: { a: "b" },
  },
  "every value": { ...EVERYTHING, dryRun: false },
  "every value, in a dry run": EVERYTHING,
  "text that looks like YAML or a template": {
    namespaces: ["y", "null"],
    podAnnotations: Object.fromEntries(ODD_TEXTS.map((text, index) => [`a${index}`, text])),
    files: Object.fromEntries(ODD_TEXTS.map((text, index) => [`a${index}`, text])),
    env: ODD_TEXTS.map((value) => ({ name: "A", value })),
    image: { repository: 'a"b\\c', tag: "1.0" },
    resources: null,
  },
  "keys with nothing after them": {
    ...Object.fromEntries(
      [
        "args",
        "env",
        "files",
        "tolerations",
        "affinity",
        "commonLabels",
        "podLabels",
        "extraVolumes",
        "serviceAccount",
        "openShift",
      ].map((key) => [key, null]),
    ),
    rbac: { extraRules: null, viewers: null },
  },
};

const REFUSED = [
  [{ namespace: ["shop"] }, /namespace/],
  [{ namespaces: ["Shop"] }, /namespaces/],
  [{ args: ["--features=trigger"] }, /args/],
  [{ args: ["--listen=:8080"] }, /args/],
  // Taken for absent, it would mean the whole cluster.
  [{ namespaces: null }, /namespaces/],
  [{ files: { "../a": "" } }, /files|propertyName/],
  [{ image: { digest: `sha256:${"a".repeat(64)}` } }, /need image.repository/],
  [{ features: { relaod: false } }, /features.relaod: there is no such value/],
  [{ features: { trigger: true } }, /features.trigger: there is no such value/],
  [{ features: { reload: null } }, /features.reload: it cannot be null/],
  [{ rbac: { extraRules: [{ resources: ["caches"] }] } }, /verbs/],
  [{ ha: { replicas: 1 } }, /replicas/],
  [{ features: { reflect: false, reload: false, rollout: false } }, /very feature is off/],
  [{ triggers: { enabled: true } }, /must list the namespaces/],
  [{ triggers: { ...TRIGGERS, namespace: "undrift-system" } }, /must not be the agent's/],
  [{ triggers: { enabled: true, namespaces: ["undrift-system"] } }, /could act as the agent/],
  [{ triggers: { enabled: true, namespaces: ["undrift-triggers"] } }, /could act as the agent/],
];

const atomsOf = (rules) =>
  rules.flatMap(({ apiGroups = [""], resources, nonResourceURLs, verbs, resourceNames = "" }) =>
    apiGroups.flatMap((group) =>
      (resources ?? nonResourceURLs).flatMap((resource) =>
        verbs.map((verb) => `${verb} ${resource}.${group} ${resourceNames}`.trim()),
      ),
    ),
  );

describe("the chart", () => {
  let assets;
  let chart;
  before(async function () {
    this.timeout(15 * 60_000);
    ({ assets, chart } = await bundledChart());
    await runTool("helm", ["version"]);
  });

  const template = (values, folder = chart, ...flags) =>
    runTool("helm", ["template", "undrift", folder, "-n", "undrift-system", "-f", fileOf(values), ...flags]);
  const manifestsFor = async (...call) => parseManifests(await template(...call));
  const byName = (manifests) =>
    Object.fromEntries(
      manifests.map((one) => [`${one.kind} ${one.metadata.namespace}/${one.metadata.name}`, one]),
    );

  /** What the agent of one namespace may do, in one place: a namespace, or with none, everywhere. */
  const grantsOf = (manifests, agentNamespace, place) =>
    manifests
      .filter(
        ({ subjects, metadata }) =>
          subjects?.[0].namespace === agentNamespace && metadata.namespace === place,
      )
      .flatMap(({ roleRef }) => atomsOf(byName(manifests)[`${roleRef.kind} ${place}/${roleRef.name}`].rules));

  for (const [name, values] of Object.entries(SAME_EITHER_WAY)) {
    it(`renders what undrift install does, for ${name}`, async () => {
      const text = await template({ ...values, uninstallHook: false });
      const fromHelm = parseManifests(text.replaceAll("managed-by: Helm", "managed-by: undrift-install"));
      for (const { kind, metadata } of fromHelm) if (kind === "Namespace") delete metadata.annotations;
      // The agent's own namespace and the record are Helm's own business.
      const ours = parseManifests(
        toYaml(render(assets, "undrift-system", readFileSync(fileOf(values), "utf8"))),
      ).filter(({ metadata }) => !["undrift-system", "undrift-install"].includes(metadata.name));
      assert.deepEqual(byName(fromHelm), byName(ours));
    });
  }

  it("is rendered by the interpreter as by Helm, also with the values that only Helm may set", async () => {
    const monitoring = {
      serviceMonitor: true,
      alerts: true,
      dashboard: true,
      labels: { release: "a" },
      interval: "15s",
      alertsFor: { UndriftAbsent: "3m" },
    };
    const networkPolicy = { enabled: true, metricsFrom: [{ podSelector: {} }], egress: [{}] };
    const triggers = { ...TRIGGERS, scripts: "separate" };
    for (const given of [{ monitoring, networkPolicy, triggers, argoCrds: true }, { scriptsOnly: true }]) {
      const values = coalesceValues(parse(assets.files["values.yaml"]), given);
      const ours = renderChart(assets.files, values, { Namespace: "undrift-system", Service: "Helm" });
      assert.deepEqual(byName(ours), byName(await manifestsFor(given)));
    }
  });

  it("gives volumes and account annotations to the agent that they are for", async () => {
    const triggers = { ...TRIGGERS, serviceAccount: { annotations: { "example.com/role": "triggers" } } };
    const named = byName(await manifestsFor({ ...EVERYTHING, triggers }));
    const seen = ["undrift-system", "undrift-triggers"].map((namespace) => {
      const { volumes, containers } = named[`Deployment ${namespace}/undrift`].spec.template.spec;
      const { annotations } = named[`ServiceAccount ${namespace}/undrift`].metadata;
      const extra = [...containers[0].volumeMounts, ...volumes].filter(({ name }) => name === "ca");
      return [annotations["example.com/role"], extra];
    });
    assert.deepEqual(seen, [
      ["main", [...EVERYTHING.extraVolumeMounts, ...EVERYTHING.extraVolumes]],
      ["triggers", []],
    ]);
  });

  it("sets the scrape interval and the alerts' timing, and refuses an alert that it does not have", async () => {
    const on = { serviceMonitor: true, alerts: true };
    const named = byName(
      await manifestsFor({ monitoring: { ...on, interval: "1m30s", alertsFor: { UndriftAbsent: "3m" } } }),
    );
    assert.deepEqual(named["ServiceMonitor undrift-system/undrift"].spec.endpoints, [
      { port: "http", path: "/metrics", interval: "1m30s" },
    ]);
    const [absent, stale] = named["PrometheusRule undrift-system/undrift"].spec.groups[0].rules;
    assert.deepEqual([absent.for, stale.for], ["3m", "5m"]);
    await assert.rejects(template({ monitoring: { ...on, alertsFor: { Absent: "3m" } } }), /no such alert/);
    await assert.rejects(template({ monitoring: { interval: "often" } }), /interval/);
  });

  it("leaves the user and the group to OpenShift, also below a parent chart", async () => {
    const parent = folderOf({ "Chart.yaml": "{ apiVersion: v2, name: parent, version: 1.0.0 }" });
    stageChart(assets, join(parent, "charts/undrift"));
    const served = "--api-versions=security.openshift.io/v1";
    for (const [values, flags, expected] of [
      [{}, [], [65532, 65532]],
      [{}, [served], [undefined, undefined]],
      [{ openShift: true }, [], [undefined, undefined]],
      [{ openShift: false }, [served], [65532, 65532]],
      [{ podSecurityContext: { runAsUser: 1000680000 } }, [served], [1000680000, undefined]],
    ]) {
      const manifests = await manifestsFor({ undrift: values }, parent, ...flags);
      const pods = manifests.flatMap(({ spec }) => spec?.template?.spec ?? []);
      assert.deepEqual(
        pods.map(({ securityContext: { runAsUser, runAsGroup } }) => [runAsUser, runAsGroup]),
        [expected, expected],
      );
    }
  });

  it("renders nothing that Flux would take for a variable, and no short image name", async () => {
    const monitoring = { serviceMonitor: true, alerts: true, dashboard: true };
    const text = await template({ triggers: TRIGGERS, monitoring, argoCrds: true });
    assert.doesNotMatch(text, /\$[{$]/);
    for (const image of text.match(/(?<= image: ).*/g)) assert.match(image, /^[^/]+\.[^/]+\//);
  });

  it("asks for no sidecar in the uninstall Job, whatever the agent's pod asks for", async () => {
    const podAnnotations = { "linkerd.io/inject": "enabled", team: "platform" };
    const named = byName(
      await manifestsFor({ podLabels: { "sidecar.istio.io/inject": "true" }, podAnnotations }),
    );
    const asked = ["Deployment undrift-system/undrift", "Job undrift-system/undrift-uninstall"]
      .map((name) => named[name].spec.template.metadata)
      .map(({ labels, annotations }) => [
        labels["sidecar.istio.io/inject"],
        annotations["linkerd.io/inject"],
        annotations.team,
      ]);
    assert.deepEqual(asked, [
      ["true", "enabled", "platform"],
      ["false", "disabled", "platform"],
    ]);
  });

  it("gains a feature from one line in values.yaml and its rules in rbac.yaml", async () => {
    const role = {
      metadata: { labels: { for: "rotate", where: "watched", feature: "main" } },
      rules: [{ apiGroups: ["example.com"], resources: ["keys"], verbs: ["list"] }],
    };
    const files = {
      ...assets.files,
      "values.yaml": assets.files["values.yaml"].replace(/^features:/m, "$&\n  rotate: true"),
      "rbac.yaml": `${assets.files["rbac.yaml"]}---\n${JSON.stringify(role)}\n`,
    };
    const fromHelm = await manifestsFor({}, stageChart({ files }, temporaryDirectory("chart")));
    for (const manifests of [fromHelm, render({ files }, "undrift-system", "").objects]) {
      const [{ args }] = byName(manifests)["Deployment undrift-system/undrift"].spec.template.spec.containers;
      assert.deepEqual(args, ["--features=reflect,reload,rollout,rotate"]);
      assert.ok(grantsOf(manifests, "undrift-system").includes("list keys.example.com"));
    }
  });

  it("refuses the same bad values as undrift install, and names them", async () => {
    for (const [values, message] of REFUSED) {
      await assert.rejects(template(values), message);
      assert.throws(() => render(assets, "undrift-system", JSON.stringify(values)), message);
    }
  });

  it("grants all that rbac.yaml lists and nothing else, with no wildcard", async () => {
    const manifests = await manifestsFor({
      ha: { enabled: true },
      triggers: TRIGGERS,
      profiles: OPERATOR_NAMES,
    });
    const roles = manifests.filter(({ rules, metadata }) => rules && metadata.name !== "undrift-viewer");
    const granted = new Set(atomsOf(roles.flatMap(({ rules }) => rules)));
    assert.deepEqual(granted, new Set(atomsOf(agentRules())));
    assert.deepEqual(
      [...granted].filter((atom) => atom.includes("*")),
      [],
    );
  });

  it("turns a profile on by name, with its rights and no other's", async () => {
    const [plain, named] = await Promise.all([
      manifestsFor({}),
      manifestsFor({ profiles: ["cloudnative-pg"] }),
    ]);
    const before = grantsOf(plain, "undrift-system");
    assert.deepEqual(
      grantsOf(named, "undrift-system")
        .filter((atom) => !before.includes(atom))
        .sort(),
      ["get", "list", "patch", "watch"].map((verb) => `${verb} clusters.postgresql.cnpg.io`),
    );
    assert.match(JSON.stringify(named), /--rollout-operators=cloudnative-pg/);
  });

  it("grants nothing for a feature that is off", async () => {
    const granted = grantsOf(
      await manifestsFor({ features: { reflect: false, rollout: false } }),
      "undrift-system",
    );
    assert.ok(granted.includes("patch deployments.apps"));
    assert.deepEqual(
      granted.filter((atom) => /^(create|patch|delete) secrets|eviction|impersonate/.test(atom)),
      [],
    );
  });

  it("grants a dry run nothing but reading", async () => {
    const manifests = await manifestsFor({ dryRun: true, ha: { enabled: true }, triggers: TRIGGERS });
    const roles = manifests.filter(({ rules, metadata }) => rules && metadata.name !== "undrift-viewer");
    const verbs = roles.flatMap(({ rules }) => rules).flatMap((rule) => rule.verbs);
    assert.deepEqual(new Set(verbs), new Set(["get", "list", "watch"]));
  });

  it("gives a namespaced agent, and triggers, no cluster-wide right but to read namespaces and kinds", async () => {
    const manifests = await manifestsFor({ namespaces: ["shop"], triggers: TRIGGERS });
    for (const agent of ["undrift-system", "undrift-triggers"]) {
      const beyond = grantsOf(manifests, agent).filter(
        (atom) => !/^(get|list|watch) (namespaces|customresourcedefinitions)\./.test(atom),
      );
      assert.deepEqual(beyond, []);
    }
    const inTenants = grantsOf(manifests, "undrift-triggers", "tenants");
    assert.ok(inTenants.includes("impersonate serviceaccounts."));
    assert.deepEqual(
      inTenants.filter((atom) => atom.includes("secrets")),
      [],
    );
    assert.deepEqual(grantsOf(manifests, "undrift-triggers", "undrift-system"), []);
  });

  it("lints, renders the same twice, and has the package's version, with or without its bundle", async () => {
    const monitoring = { serviceMonitor: true, alerts: true, dashboard: true };
    const values = {
      ...EVERYTHING,
      dryRun: false,
      argoCrds: true,
      monitoring,
      networkPolicy: { enabled: true },
    };
    for (const folder of [SOURCE, chart]) {
      await runTool("helm", ["lint", "--strict", folder, "-f", fileOf(values)]);
      assert.equal(await template(values, folder), await template(values, folder));
    }
    const { version, appVersion } = parse(readFileSync(join(SOURCE, "Chart.yaml"), "utf8"));
    assert.deepEqual([version, appVersion], [VERSION, VERSION]);
  });

  it("renders only those of Argo's CRDs that the cluster lacks", async () => {
    const manifests = await manifestsFor(
      { argoCrds: true },
      chart,
      "--api-versions=argoproj.io/v1alpha1/Sensor",
    );
    const definitions = manifests.filter(({ kind }) => kind === "CustomResourceDefinition");
    assert.deepEqual(
      definitions.map(({ metadata }) => metadata.name),
      ["eventsources.argoproj.io"],
    );
  });
});
