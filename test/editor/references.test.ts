import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as vscode from "vscode";
import { stringify } from "yaml";
import { open, replace, run, useEditor } from "./editor";
import { configMap, deployment, eventually, lab } from "./lab";

describe("references within the workspace", () => {
  useEditor({ connected: false });
  const [declaring, referring] = ["names-config.yaml", "names-web.yaml"];
  after(() => {
    for (const file of [declaring, referring]) rmSync(join(lab.workspace, file));
  });

  it("are checked against a closed file and an unsaved one, and a slip has a quick fix", async () => {
    writeFileSync(join(lab.workspace, declaring), stringify(configMap("names/settings", { level: "info" })));
    const annotations = { "configmap.reloader.stakater.com/reload": "setings" };
    const document = await open(referring, stringify(deployment("names/web", { annotations })));
    await run("workbench.action.keepEditor");
    const warnings = (...patterns) =>
      eventually(() => {
        const found = vscode.languages.getDiagnostics(document.uri);
        assert.equal(found.length, patterns.length);
        for (const [index, { severity, message }] of found.entries()) {
          assert.equal(severity, vscode.DiagnosticSeverity.Warning);
          assert.match(message, patterns[index]);
        }
        return found;
      });

    const [{ range }] = await warnings(/Did you mean settings\?/);
    const actions = await run("vscode.executeCodeActionProvider", document.uri, range);
    await vscode.workspace.applyEdit(actions.find(({ title }) => title.includes("settings")).edit);
    assert.match(document.lineAt(range.start.line).text, /reload: "?settings"?$/);
    await warnings();

    await replace(await open(declaring), "settings", "setting");
    await warnings(/Did you mean setting\?/);
  });
});
