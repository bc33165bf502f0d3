import assert from "node:assert/strict";
import { correctionsAt, fixesFor } from "../../../extension/documents/fixes";
import { ANNOTATIONS } from "../../../shared/features/annotation-help";
import * as undrift from "../../../shared/features/common/annotations";
import { knownDomainOf } from "../../../shared/features/domains";
import * as reflector from "../../../shared/features/reflect/annotations";
import * as reloader from "../../../shared/features/reload/annotations";
import * as rollout from "../../../shared/features/rollout/annotations";
import { diagnose } from "../../../shared/manifests/lint/lint";
import { parseManifests } from "../../../shared/manifests/parse/parse";

const AUTO = "reloader.stakater.com/auto";
const { ALLOWED, AUTO_ENABLED } = reflector;
const ON = `${AUTO}: "true"`;
const VARIABLE = ["$", "{RELOAD}"].join("");

/** The last of `path` is a line of YAML, and each before it a key. */
const nest = (...path) =>
  path.map((step, depth) => `${"  ".repeat(depth)}${step}${depth < path.length - 1 ? ":" : ""}\n`).join("");
const object = (apiVersion, kind) => (path, line) =>
  `apiVersion: ${apiVersion}\nkind: ${kind}\n${nest(...path.split("."), line)}`;
const release = object("helm.toolkit.fluxcd.io/v2", "HelmRelease");
const application = object("argoproj.io/v1alpha1", "Application");
const certificate = object("cert-manager.io/v1", "Certificate");
const externalSecret = object("external-secrets.io/v1", "ExternalSecret");
const deployment = object("apps/v1", "Deployment");
const service = object("v1", "Service");
const OWN = "metadata.annotations";

const FORMS = {
  "a HelmRelease": (line) => release("spec.values.controllers.web.annotations", line),
  "a list in Helm values": (line) => release("spec.values.workers", `- podAnnotations: { ${line} }`),
  "a values file": (line) => nest("podAnnotations", line),
  "a kustomization with no kind": (line) => `resources: [base]\n${nest("commonAnnotations", line)}`,
  "an Application": (line) => application("spec.source.kustomize.commonAnnotations", line),
  "an Application's values": (line) => application("spec.source.helm.valuesObject.podAnnotations", line),
  "values held as text": (line) =>
    application("spec.source.helm", `values: |\n        podAnnotations:\n          ${line}`),
  "an operator's resource": (line) =>
    object("example.com/v1", "Broker")("spec.core.metadata.annotations", line),
  "a chart template": (line) =>
    `kind: Deployment\n{{- if .Values.a }}\n{{/*\n${ON}\n*/}}\n# ${ON}\n${nest("metadata", "annotations", line)}`,
};

const problems = (text) => diagnose(parseManifests(text)).map(({ severity, code }) => `${severity} ${code}`);

function editsFor(text) {
  const file = parseManifests(text);
  const diagnostics = diagnose(file);
  return [
    ...diagnostics.flatMap((diagnostic) => correctionsAt([diagnostic], diagnostic.span.start.line)),
    ...file.manifests.flatMap((manifest) => fixesFor(manifest, diagnostics, [])),
  ].map(({ edit }) => edit);
}

function fixed(text) {
  const offset = ({ line, character }) =>
    text.split("\n", line).reduce((sum, previous) => sum + previous.length + 1, character);
  return editsFor(text).reduceRight(
    (result, edit) => result.slice(0, offset(edit.start)) + edit.text + result.slice(offset(edit.end)),
    text,
  );
}

describe("annotations in GitOps manifests", () => {
  const mistakes = [
    ["UnknownAnnotation", 'reloader.stakatar.com/auto: "true"', ON],
    ["UnknownAnnotation", '"reloader.stakater.com/Auto": "true"', `"${AUTO}": "true"`],
    ["UnquotedValue", `${AUTO}: true`, ON],
    ["NotTrue", `${AUTO}: "yes"`, ON],
    ["NotTrue", `${ALLOWED}: "1"`, `${ALLOWED}: "true"`],
    [
      "GlobAsPattern",
      'secret.reloader.stakater.com/reload: "a,db-*"',
      'secret.reloader.stakater.com/reload: "a,db-.*"',
    ],
  ];
  for (const [form, write] of Object.entries(FORMS)) {
    const line = write(ON).split("\n").length - 2;

    it(`are found in ${form}, and left alone if right or unknown`, () => {
      for (const value of ['"true"', `"${VARIABLE}"`, '"{{ .Values.on }}"', '"ENC[AES256_GCM,data:eA==]"']) {
        for (const ending of ["\n", "\r\n"]) {
          const text = write(`${AUTO}: ${value}`).replaceAll("\n", ending);
          assert.deepEqual(parseManifests(text).annotations, [{ key: AUTO, line }]);
          assert.deepEqual(problems(text), []);
        }
      }
    });

    it(`are checked and put right in ${form}`, () => {
      for (const [code, wrong, right] of mistakes) {
        const found = diagnose(parseManifests(write(wrong)));
        assert.deepEqual(
          found.map((each) => [each.code, each.span.start.line, each.severity === "hint"]),
          [[code, line, false]],
        );
        assert.equal(fixed(write(wrong)), write(right));
      }
    });
  }

  const cases = {
    "the HelmChart's metadata": [release("spec.chart.metadata.annotations", ON), "warning NeverRead"],
    "the HelmRelease's own metadata": [release(OWN, ON), "warning NeverRead"],
    "a Service's values": [release("spec.values.service.annotations", ON), "hint MisplacedAnnotation"],
    "a boolean that a chart may quote": [FORMS["a HelmRelease"](`${AUTO}: true`), "warning UnquotedValue"],
    "half of a pair in a values file": [nest("annotations", `${AUTO_ENABLED}: "true"`), "hint NoEffect"],
    "a Certificate's own metadata": [certificate(OWN, `${ALLOWED}: "true"`), "warning NeverRead"],
    "a Certificate's template": [
      certificate("spec.secretTemplate.annotations", `${ALLOWED}: true`),
      "error UnquotedValue",
    ],
    "an ExternalSecret with no template": [externalSecret(OWN, `${ALLOWED}: "true"`)],
    "Reflector's key on a workload": [deployment(OWN, `${ALLOWED}: "true"`), "warning NeverRead"],
    "a Service": [service(OWN, ON), "warning NeverRead"],
    "a Service in rendered output": [`${service(OWN, ON)}---\n${deployment(OWN, ON)}`, "hint NeverRead"],
    "a label": [deployment("metadata.labels", ON), "warning MisplacedAnnotation"],
    "a lost indent": [deployment("metadata", ON), "warning NeverRead"],
    "a pause that is none": [service(OWN, 'undrift.dev/paused: "yes"'), "warning NotTrue"],
    "a misspelt rollout key": [
      deployment(OWN, 'undrift.dev/rollout-windw: "x"'),
      "warning UnknownAnnotation",
    ],
    "a key like no other": [deployment(OWN, "reloader.stakater.com/colour: red"), "hint UnknownAnnotation"],
    "another product's key": [deployment(OWN, 'forecastle.stakater.com/expose: "true"')],
    "a value's name": [release("spec.values", "reloader-stakater-auto: true")],
    "a renamed key": [deployment(OWN, 'reloader.example.com/auto: "true"')],
    "a policy's pattern": [
      object("kyverno.io/v1", "ClusterPolicy")("spec.pattern.annotations", `${AUTO}: "?*"`),
    ],
    "an encrypted value": [deployment(OWN, `${AUTO}: ENC[AES256_GCM,data:eA==]`)],
  };
  for (const [what, [text, ...expected]] of Object.entries(cases)) {
    it(`give ${expected[0] ?? "nothing"} for ${what}`, () => assert.deepEqual(problems(text), expected));
  }

  it("get a missing partner in their own block", () => {
    const text = certificate("spec.secretTemplate.annotations", `${AUTO_ENABLED}: "true"`);
    assert.equal(fixed(text), `${text}      ${ALLOWED}: "true"\n`);
  });

  it("get a fix for each place that has the same mistake", () => {
    const text = (value) =>
      nest("web", "annotations", `${AUTO}: ${value}`) + nest("jobs", "annotations", `${AUTO}: ${value}`);
    assert.equal(fixed(text("true")), text('"true"'));
  });

  it("are judged through an alias and a merge key, at the use", () => {
    const text = `shared: &shared\n  ${AUTO}: "yes"\nannotations: *shared\npodAnnotations:\n  <<: *shared\n`;
    assert.deepEqual(
      diagnose(parseManifests(text)).map(({ span }) => span.start.line),
      [2, 3],
    );
  });

  it("are never edited in a file that SOPS has signed", () => {
    const text = `${nest("annotations", `${AUTO}: "yes"`)}  ${AUTO}o: a\nsops: { mac: x }\n`;
    assert.deepEqual([problems(text).length, editsFor(text)], [2, []]);
  });
});

describe("the table of annotations", () => {
  it("has each key that the agent knows, once", () => {
    const textsIn = (value) => (typeof value === "object" ? Object.values(value).flatMap(textsIn) : [value]);
    const keys = textsIn([reflector, reloader, rollout, undrift]).filter(
      (key) =>
        typeof key === "string" &&
        knownDomainOf(key) &&
        !key.endsWith("/") &&
        // A type of Secret, and a label.
        ![undrift.LEDGER_SECRET_TYPE, reloader.RELOAD_FIRST].includes(key),
    );
    assert.deepEqual(ANNOTATIONS.map(({ key }) => key).sort(), [...new Set(keys)].sort());
  });

  it("has examples that pass the checks", () => {
    const lines = ANNOTATIONS.filter(({ example }) => example).map(
      ({ key, example }) => `  ${key}: "${example}"\n`,
    );
    assert.deepEqual(problems(`annotations:\n${lines.join("")}`), ["hint NoEffect"]);
  });
});
