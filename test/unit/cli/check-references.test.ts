import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { stringify } from "yaml";
import { configMap, deployment, manifest, secret } from "../../lab/builders";
import { undrift } from "./undrift";

const R = "reflector.v1.k8s.emberstack.com/";
const reloading = (name, names, options = {}) =>
  deployment(name, { annotations: { "configmap.reloader.stakater.com/reload": names }, ...options });
const allowing = (namespaces, more = {}) => ({
  [`${R}reflection-allowed`]: "true",
  [`${R}reflection-allowed-namespaces`]: namespaces,
  ...more,
});
const source = (annotations, name = "vault/db") => secret(name, {}, { annotations });
const mirror = (name = "shop/db", of = "vault/db") =>
  secret(name, {}, { annotations: { [`${R}reflects`]: of } });
const argo = (kind, name, spec) => manifest("argoproj.io/v1alpha1", kind, name, { spec });
const clock = (name = "shop/clock", interval = "1m") =>
  argo("EventSource", name, { calendar: { tick: { interval } } });
const sensor = (eventSourceName = "clock", eventName = "tick") =>
  argo("Sensor", "shop/log", {
    dependencies: [{ name: "one", eventSourceName, eventName }],
    triggers: [{ template: { name: "log", log: {} } }],
  });
const SELECTING = allowing("", { [`${R}reflection-allowed-namespaces-selector`]: "env=prod" });
const namespace = (env) => manifest("v1", "Namespace", "shop", { labels: { env } });

describe("undrift check, across objects", () => {
  let folder: string;
  beforeEach(() => {
    folder = mkdtempSync(join(tmpdir(), "undrift-check-"));
  });
  afterEach(() => rmSync(folder, { recursive: true }));

  /** Each object gets a file. One given as `[folder, object]` gets it in that folder. */
  async function check(objects, ...flags) {
    for (const [index, entry] of objects.entries()) {
      const [under, object] = Array.isArray(entry) ? entry : [".", entry];
      const file = join(folder, under, `${index}.yaml`);
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, stringify(object));
    }
    const { code, stdout } = await undrift("check", folder, "--format=json", ...flags);
    const { diagnostics } = JSON.parse(stdout);
    return { code, diagnostics: diagnostics.filter(({ file }) => file.endsWith("0.yaml")) };
  }

  const cases = {
    "a name that is declared": [[reloading("shop/web", "settings,app-.*"), configMap("shop/settings")]],
    "a letter that is dropped": [
      [reloading("shop/web", "setings"), configMap("shop/settings")],
      "warning SourceMissing",
      /Did you mean settings\?/,
    ],
    "two letters that changed places": [
      [reloading("web", "settigns"), configMap("settings")],
      "warning SourceMissing",
    ],
    "a near name that a kustomization generates": [
      [reloading("web", "setings"), { resources: ["0.yaml"], configMapGenerator: [{ name: "settings" }] }],
      "warning SourceMissing",
    ],
    "a near name in another namespace": [[reloading("shop/web", "setings"), configMap("mail/settings")]],
    "a near name in another folder": [[reloading("web", "setings"), ["mail", configMap("settings")]]],
    "a near name of another kind": [[reloading("shop/web", "setings"), secret("shop/settings")]],
    "a near name that the pods use": [
      [reloading("shop/web", "setings", { mounts: [configMap("setings")] }), configMap("shop/settings")],
    ],
    "a near name with another number": [
      [reloading("shop/web", "shard-2"), configMap("shop/shard-1")],
      "hint SourceMissing",
    ],
    "a name that may be defined elsewhere": [
      [reloading("shop/web", "other"), configMap("shop/settings")],
      "hint SourceMissing",
    ],
    "a name that is mirrored there": [
      [
        reloading("shop/web", "ca"),
        configMap("shop/cb"),
        configMap(
          "vault/ca",
          {},
          { annotations: allowing("shop", { [`${R}reflection-auto-enabled`]: "true" }) },
        ),
      ],
    ],
    "an allowed mirror": [[mirror(), source(allowing("mail,sh.*"))]],
    "a forbidden mirror": [
      [mirror(), source(allowing("mail"))],
      "warning NotAllowed",
      /does not allow the namespace shop/,
    ],
    "a source that allows none": [
      [mirror("db"), source({})],
      "warning NotAllowed",
      /does not allow reflection/,
    ],
    "a Certificate's Secret": [
      [
        mirror(),
        manifest("cert-manager.io/v1", "Certificate", "vault/cert", {
          spec: { secretName: "db", secretTemplate: { annotations: allowing("mail") } },
        }),
      ],
      "warning NotAllowed",
    ],
    "a source whose namespace is not known": [[mirror(), source(allowing("mail"), "db")], "hint NotAllowed"],
    "a mirror whose namespace is not known": [[mirror("db"), source(allowing("mail"))]],
    "a source that a patch opens": [[mirror(), source({}), ["prod", source(allowing("shop"), "db")]]],
    "a list with a variable": [[mirror(), source(allowing(`\${TEAMS}`))]],
    "a selector and no Namespace": [[mirror(), source(SELECTING)]],
    "a selector that fits": [[mirror(), source(SELECTING), namespace("prod")]],
    "a selector that does not fit": [[mirror(), source(SELECTING), namespace("dev")], "hint NotAllowed"],
    "a misspelled source": [
      [mirror("shop/db", "vault/bd"), source(allowing("shop"))],
      "warning SourceMissing",
    ],
    "an event that is there": [[sensor(), clock()]],
    "a missing EventSource": [[sensor(), clock("mail/clock")], "hint EventSourceNotFound"],
    "a misspelled EventSource": [[sensor("clok"), clock()], "warning EventSourceNotFound"],
    "a missing event": [[sensor("clock", "tock"), clock()], "warning EventNotFound", /only tick/],
    "an event that another EventSource of the name may have": [
      [sensor("clock", "tock"), ["other", clock("clock")]],
      "hint EventNotFound",
    ],
    "a refused EventSource": [
      [sensor(), clock("shop/clock", "often")],
      "warning EventSourceNotRunning",
      /spec\.calendar\.tick\.interval/,
    ],
    "an unsupported EventSource": [
      [sensor(), argo("EventSource", "shop/clock", { hdfs: { tick: {} } })],
      "warning EventSourceNotRunning",
    ],
  };
  for (const [what, [objects, expected, message = /./]] of Object.entries(cases)) {
    it(`gives ${expected ?? "nothing"} for ${what}`, async () => {
      const { diagnostics } = await check(objects);
      assert.deepEqual(
        diagnostics.map(({ severity, code }) => `${severity} ${code}`),
        expected ? [expected] : [],
      );
      for (const diagnostic of diagnostics) assert.match(diagnostic.message, message);
    });
  }

  it("marks the line of the name that is wrong", async () => {
    const [{ file, line }] = (await check([sensor("clock", "tock"), clock()])).diagnostics;
    assert.match(readFileSync(file, "utf8").split("\n")[line - 1], /eventName: tock/);
  });

  it("fails for a warning only with --strict, and never for a hint", async () => {
    const codeFor = async (name, ...flags) =>
      (await check([reloading("web", name), configMap("settings")], ...flags)).code;
    assert.deepEqual(
      [await codeFor("setings"), await codeFor("setings", "--strict"), await codeFor("other", "--strict")],
      [0, 1, 0],
    );
  });
});
