import assert from "node:assert/strict";
import { delimiter, resolve } from "node:path";
import { expandPaths, loginRiskOf } from "../../../extension/connection/kubeconfig";

describe("the kubeconfig setting", () => {
  it("expands the home and workspace folders in each path", () => {
    const setting = ["~/a", `\${workspaceFolder}/b`, "c", "/d"].join(delimiter);
    const expected = ["/home/a", "/work/b", "/work/c", "/d"].map((path) => resolve(path));
    assert.equal(expandPaths(setting, "/home", "/work"), expected.join(delimiter));
    assert.equal(expandPaths(" ", "/home", "/work"), undefined);
  });

  const cluster = { server: "https://k8s.example.com" };
  const exec = { command: "login", args: ["--now"] };
  const risks = [
    [{ exec }, "run login --now"],
    [{ authProvider: { name: "exec", config: { exec } } }, "run login --now"],
    [
      { authProvider: { name: "gcp", config: { "cmd-path": "gcloud", "cmd-args": "a b" } } },
      "run gcloud a b",
    ],
    [
      { authProvider: { name: "tokenFile", config: { tokenFile: "/t" } } },
      `log in to ${cluster.server} with /t`,
    ],
    [{ certFile: "/c", keyFile: "/k" }, `log in to ${cluster.server} with /c and /k`],
    [{ token: "inline" }, undefined],
  ];
  for (const [user, effect] of risks) {
    it(`knows what ${JSON.stringify(user)} would do`, () =>
      assert.equal(loginRiskOf(user, cluster)?.effect, effect));
  }

  it("asks again if the command's environment or the server changes", () => {
    const logins = [
      loginRiskOf({ exec }, cluster),
      loginRiskOf({ exec: { ...exec, env: [{ name: "PATH", value: "." }] } }, cluster),
      loginRiskOf({ exec }, { server: "https://other.example.com" }),
    ];
    assert.equal(new Set(logins.map(({ fingerprint }) => fingerprint)).size, 3);
  });
});
