import assert from "node:assert/strict";
import { join } from "node:path";
import { compileFunction } from "node:vm";
import { build } from "esbuild";

const SCHEDULE = "backup.example.com/schedule";
const KEEP = "undrift.dev/backup-keep";

function lintSchedule(annotations) {
  return annotations?.[SCHEDULE] === "never"
    ? [{ path: ["metadata", "annotations", SCHEDULE], severity: "error", code: "BadSchedule", message: "" }]
    : [];
}

const backup = {
  name: "backup",
  title: "Backups",
  keyPrefixes: ["backup.example.com/", "undrift.dev/backup"],
  kinds: [{ apiVersion: "example.com/v1", kind: "Backup" }],
  actsOnWorkloads: false,
  lint: (manifest) => lintSchedule(manifest.metadata?.annotations),
  lintAnnotations: lintSchedule,
  keysReadOn: { secretOrConfigMap: [SCHEDULE] },
  annotations: [
    { key: SCHEDULE, on: "a Secret", meaning: "Backs it up.", example: "daily" },
    { key: KEEP, on: "a Secret", meaning: "Keeps this many.", example: "3" },
  ],
};

/** Builds the clients' code as it is, except that the list in shared/features/index.ts has one more entry. */
async function clientsWith(feature) {
  const addToList = (bundler) =>
    bundler.onLoad({ filter: /features[\\/]index\.ts$/ }, ({ suffix }) =>
      suffix
        ? undefined
        : {
            contents:
              'import * as real from "./index.ts?real"; export const FEATURES = [...real.FEATURES, added];',
          },
    );
  const { outputFiles } = await build({
    entryPoints: [join(__dirname, "client-api.ts")],
    bundle: true,
    platform: "node",
    write: false,
    plugins: [{ name: "add-to-list", setup: addToList }],
  });
  const module = { exports: {} };
  compileFunction(outputFiles[0].text, ["module", "require", "added"])(module, require, feature);
  return module.exports;
}

describe("a feature that is only added to the list", () => {
  let clients;
  before(async () => {
    clients = await clientsWith(backup);
  });

  const object = (annotation, apiVersion = "v1", kind = "Secret") =>
    `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata:\n  name: db\n  annotations:\n    ${annotation}\n`;
  const diagnose = (text) => clients.diagnose(clients.parseManifests(text));
  const problems = (text) => diagnose(text).map(({ code, span }) => `${span.start.line} ${code}`);
  const manifestOf = (text) => clients.parseManifests(text).manifests[0];
  const summarize = (locations) => locations.map(({ line, features }) => `${line} ${features}`);

  it("has its rule run on manifests, Helm values and chart templates", () => {
    assert.deepEqual(problems(object(`${SCHEDULE}: daily`)), []);
    assert.deepEqual(problems(object(`${SCHEDULE}: never`)), ["5 BadSchedule"]);
    assert.deepEqual(problems(`annotations:\n  ${SCHEDULE}: never\n`), ["1 BadSchedule"]);
    assert.deepEqual(problems(`{{- if .on }}\n${object(`${SCHEDULE}: never`)}{{- end }}\n`), [
      "6 BadSchedule",
    ]);
  });

  it("gets the checks of quoting and placement", () => {
    assert.deepEqual(problems(object(`${KEEP}: 3`)), ["5 UnquotedValue"]);
    assert.deepEqual(problems(object(`${SCHEDULE}: daily`, "apps/v1", "Deployment")), ["5 NeverRead"]);
  });

  it("has its misspelled keys corrected", () => {
    const misspellings = [
      ["backup.example.com/shcedule", SCHEDULE],
      ["bakup.example.com/schedule", SCHEDULE],
      ["backup.exampel.com/schedule", SCHEDULE],
      ["undirft.dev/backup-keep", KEEP],
    ];
    for (const [written, meant] of misspellings) {
      const corrections = diagnose(object(`${written}: x`)).map(({ correction }) => correction?.text);
      assert.deepEqual(corrections, [meant], written);
    }
  });

  it("has hovers and completions", () => {
    assert.equal(
      clients.describeHelp(clients.helpAt(`  ${SCHEDULE}: x`, 4).help),
      'Backs it up. Read on a Secret. For example: "daily".',
    );
    const completions = clients.completionsAt((index) => ["annotations:", "  "][index], 1, 2);
    assert.equal(completions.find(({ help }) => help.key === KEEP).value, "3");
  });

  it("is asked for by its keys and by its kind", () => {
    const locationsIn = (text) => summarize(clients.featureLocationsOf(manifestOf(text)));
    assert.deepEqual(locationsIn(object(`${SCHEDULE}: daily`)), ["4 backup"]);
    assert.deepEqual(locationsIn(object(`${KEEP}: "3"`)), ["4 backup"]);
    assert.deepEqual(locationsIn(object("a: b", "example.com/v2", "Backup")), ["0 backup"]);
    assert.deepEqual(locationsIn(object("a: b", "velero.io/v1", "Backup")), ["0 "]);
    const values = manifestOf(`annotations:\n  ${SCHEDULE}: daily\n`);
    assert.deepEqual(summarize(clients.indirectLocationsOf(values)), ["0 backup"]);
  });

  it("is in the list that `check` prints, and in the one behind the reference page", () => {
    assert.deepEqual(clients.parseManifests(object(`${SCHEDULE}: daily`)).annotations, [
      { key: SCHEDULE, line: 5 },
    ]);
    const listed = clients.ANNOTATIONS.filter(({ feature }) => feature === "backup");
    assert.deepEqual(
      listed.map(({ key }) => key),
      [SCHEDULE, KEEP],
    );
  });
});
