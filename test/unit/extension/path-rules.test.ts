import assert from "node:assert/strict";
import { readRules, ruleFor } from "../../../extension/connection/path-rules";

const contextOf = (setting, path) => ruleFor(readRules(setting), path)?.context;

describe("contexts by path", () => {
  const fits = [
    ["clusters/prod", "clusters/prod/apps/db.yaml", true],
    ["./clusters/prod/", "/clusters/prod/db.yaml", true],
    ["clusters\\prod\\**", "clusters/prod/db.yaml", true],
    ["clusters/prod", "clusters/production/db.yaml", false],
    ["prod", "clusters/prod/db.yaml", false],
    ["**/prod", "prod/db.yaml", true],
    ["apps/*/prod", "apps/shop/prod/db.yaml", true],
    ["apps/*/prod", "apps/shop/eu/prod/db.yaml", false],
    ["**/*.prod.{yaml,json}", "a/values.prod.json", true],
    ["{eu,us}-{1,2}", "us-3/db.yaml", false],
    ["{{name}}", "{{name}}/db.yaml", true],
    ["**/prod", ".deploy/prod/db.yaml", true],
    ["*/prod", ".deploy/prod/.db.yaml", true],
    ["env-?", "env-1/db.yaml", true],
    ["a**b", "a/b/db.yaml", false],
    ["Prod", "prod/db.yaml", false],
    ["{eu,{us,ca}}-prod", "ca-prod/db.yaml", true],
    ["{eu,us}", "{eu,us}/db.yaml", false],
    ["prod{,-eu}", "prod/db.yaml", true],
    ["apps/**/{,prod}", "apps/dev/db.yaml", false],
    ["{eu/a,us}", "us/db.yaml", false],
    ["[id]", "[id]/db.yaml", true],
    ["[id]", "i/db.yaml", false],
    ["(eu|us)", "(eu|us)/db.yaml", true],
    ["@(eu|us)", "eu/db.yaml", false],
    ["*(old)", "apps (old)/db.yaml", true],
    ["!prod", "dev/db.yaml", false],
    ['!c++ "$^"', '!c++ "$^"/db.yaml', true],
    ["v{1..3}", "v2/db.yaml", false],
    ["{a..c,d}", "b/db.yaml", false],
    ["{a..c,d}", "a..c/db.yaml", true],
    ["v1.2", "v1x2/db.yaml", false],
    ["v1.2", "v1[.]2/db.yaml", false],
    [".", "db.yaml", true],
    ["**", "a/db.yaml", true],
  ];
  for (const [pattern, path, expected] of fits) {
    it(`${pattern} ${expected ? "covers" : "leaves"} ${path}`, () =>
      assert.equal(contextOf({ [pattern]: "x" }, path) === "x", expected));
  }

  it("lets the nearest pattern win, then the most exact, in any order", () => {
    const entries = [
      ["**", "dev"],
      ["applications/shop/**", "prod"],
      ["**/stg", "staging"],
      ["applications/*", "other"],
    ];
    for (const setting of [entries, entries.toReversed()].map(Object.fromEntries)) {
      const paths = [
        "a.yaml",
        "applications/shop/a.yaml",
        "applications/shop/stg/a.yaml",
        "applications/b/a.yaml",
      ];
      assert.deepEqual(
        paths.map((path) => contextOf(setting, path)),
        ["dev", "prod", "staging", "other"],
      );
    }
  });

  it("does not hand a folder to the context above it when its own is no name", () => {
    for (const slip of [null, "", 1, ["staging"]])
      assert.equal(contextOf({ ".": "prod", staging: slip }, "staging/a.yaml"), JSON.stringify(slip));
  });
});
