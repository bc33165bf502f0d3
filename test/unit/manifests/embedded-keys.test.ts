import assert from "node:assert/strict";
import { diagnose } from "../../../shared/manifests/lint/lint";
import { parseManifests } from "../../../shared/manifests/parse/parse";

const AUTO = "reloader.stakater.com/auto";
const forHelm = (key) => `podAnnotations.${key.replaceAll(".", "\\.")}`;
const forPatch = (key) => `/metadata/annotations/${key.replace("/", "~1")}`;
const application = (helm) =>
  `apiVersion: argoproj.io/v1alpha1\nkind: Application\nspec:\n  source:\n    helm:\n      ${helm}\n`;
const kustomization = (patch) => `resources: [base]\npatches:\n  - patch: ${patch}\n`;

/** In each, the key is on the last line. */
const FORMS = {
  "a Helm parameter of Argo CD": (key, value) =>
    application(`parameters:\n        - { name: ${forHelm(key)}, value: "${value}", forceString: true }`),
  "a helmfile's set": (key, value) =>
    `releases:\n  - set:\n      - { name: ${forHelm(key)}, value: "${value}" }\n`,
  "the set of a k3s HelmChart": (key, value) =>
    `apiVersion: helm.cattle.io/v1\nkind: HelmChart\nspec:\n  set:\n    ${forHelm(key)}: "${value}"\n`,
  "a JSON patch in a file": (key, value) => `- { op: add, path: ${forPatch(key)}, value: "${value}" }\n`,
  "a JSON patch that adds all annotations": (key, value) =>
    `- op: add\n  path: /metadata/annotations\n  value:\n    ${key}: "${value}"\n`,
  "an inline JSON patch": (key, value) =>
    kustomization(`|-\n      - op: add\n        value: "${value}"\n        path: ${forPatch(key)}`),
  "a JSON patch in quotes": (key, value) =>
    kustomization(`'[{"op": "add", "path": "${forPatch(key)}", "value": "${value}"}]'`),
  "a folded patch": (key, value) =>
    kustomization(`>-\n      {"metadata": {"annotations": {"${key}":"${value}"}}}`),
  "an inline strategic merge patch": (key, value) =>
    `resources: [base]\npatchesStrategicMerge:\n  - |\n    metadata:\n      annotations:\n        ${key}: "${value}"\n`,
  "annotations that a chart takes as text": (key, value) =>
    `server:\n  annotations: |\n    ${key}: "${value}"\n`,
  "annotations that a chart takes as a list": (key, value) =>
    `podAnnotations:\n  - { name: ${key}, value: "${value}" }\n`,
  "text within text": (key, value) =>
    application(`values: |\n        annotations: |\n          ${key}: "${value}"`),
  "a ConfigMap of values": (key, value) =>
    `apiVersion: v1\nkind: ConfigMap\ndata:\n  values-prod.yaml: |\n    podAnnotations: { ${key}: "${value}" }\n`,
  "cert-manager's template on an Ingress": (key, value) =>
    `apiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata:\n  annotations:\n    cert-manager.io/secret-template: '{"annotations": {"${key}": "${value}"}}'\n`,
};

const WITH_ESCAPES = {
  "values in double quotes": (key, value) =>
    application(`values: "podAnnotations:\\n  ${key}: \\"${value}\\"\\n"`),
  "a parameter in double quotes": (key, value) =>
    `set:\n  - { name: ${JSON.stringify(forHelm(key))}, value: "${value}" }\n`,
};

const problems = (text) => diagnose(parseManifests(text));
const MISTAKES = [
  ["UnknownAnnotation", "reloader.stakater.com/atuo", "true"],
  ["NotTrue", AUTO, "yes"],
];

describe("annotations in the forms that tools hold them in", () => {
  for (const [form, write] of Object.entries({ ...FORMS, ...WITH_ESCAPES })) {
    it(`are found, checked and put right in ${form}`, () => {
      for (const ending of ["\n", "\r\n"]) {
        const written = (key, value) => write(key, value).replaceAll("\n", ending);
        const right = written(AUTO, "true");
        assert.deepEqual(parseManifests(right).annotations, [
          { key: AUTO, line: right.split("\n").length - 2 },
        ]);
        assert.deepEqual(problems(right), []);

        for (const [code, key, value] of MISTAKES) {
          const [found, ...others] = problems(written(key, value));
          assert.deepEqual([found?.code, others], [code, []]);
          if (form in WITH_ESCAPES) {
            assert.equal(found.correction, undefined);
            continue;
          }
          const { start, end, text } = found.correction;
          const lines = written(key, value).split("\n");
          lines[start.line] =
            lines[start.line].slice(0, start.character) + text + lines[end.line].slice(end.character);
          assert.equal(lines.join("\n"), right);
        }
      }
    });
  }

  it("need forceString as a parameter of Argo CD", () => {
    const [{ code, message }] = problems(
      application(`parameters: [{ name: ${forHelm(AUTO)}, value: "true" }]`),
    );
    assert.equal(code, "UnquotedValue");
    assert.match(message, /Add forceString: true/);
  });

  it("are not set by a patch that removes or tests one, or by another list's name", () => {
    for (const text of [
      `- { op: remove, path: ${forPatch(AUTO)} }`,
      `- { op: test, path: ${forPatch(AUTO)}, value: "x" }`,
      `tolerations: [{ key: ${AUTO}, value: "x" }]`,
    ])
      assert.deepEqual(parseManifests(text).keyOccurrences, []);
  });

  it("are not looked for without end in text that is nested very deeply", () => {
    const text = `values: '${"[".repeat(20_000)}{"${AUTO}": "true"}${"]".repeat(20_000)}'`;
    assert.deepEqual(problems(text), []);
  });
});
