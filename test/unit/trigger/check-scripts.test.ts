import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { stringify } from "yaml";
import { buildOnce } from "../../lab/build";
import { PROJECT_ROOT } from "../../lab/paths";
import { DEPENDENCY, sensor } from "./helpers";

describe("undrift check", () => {
  before(buildOnce);

  it("compiles jq and Lua, runs neither, and allows for Flux and Helm", () => {
    const dependencies = [
      { transform: { jq: ".body | nope" } },
      { filters: { script: "if true then" } },
      { transform: { script: "while true do end return {{1}}" } },
      { transform: { jq: `{ team: .\${TEAM} }` } },
      { transform: { jq: "{{ .Values.jq }}" } },
    ].map((more, index) => ({ ...DEPENDENCY, name: `d${index}`, ...more }));
    const input = stringify(sensor({ dependencies }));
    const args = [join(PROJECT_ROOT, "dist/cli.js"), "check", "-", "--format=json"];
    const { status, stdout } = spawnSync(process.execPath, args, { input, encoding: "utf8" });
    const errors = JSON.parse(stdout).diagnostics.filter(({ severity }) => severity === "error");
    assert.deepEqual(
      [status, ...errors.map(({ code, line }) => `${code} ${input.split("\n")[line - 1].trim()}`)],
      [1, "InvalidScript jq: .body | nope", "InvalidScript script: if true then"],
    );
    assert.match(errors[0].message, /nope\/0 is not defined/);
  });
});
