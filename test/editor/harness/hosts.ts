import { join } from "node:path";
import { format } from "node:util";
import { downloadAndUnzipVSCode } from "@vscode/test-electron";
import { messageOf } from "../../../shared/util/text";
import { findBrowser, newPage } from "../../lab/editor/browser";
import { findCodeServer, startCodeServer } from "../../lab/editor/code-server";
import { mayUseDesktop } from "../../lab/editor/desktop";
import { createProfile, editorEnvironment } from "../../lab/editor/profile";
import { cacheDirectory } from "../../lab/paths";
import { Child } from "../../lab/processes";
import type { Scene } from "../../lab/scene";

const UNATTENDED = [
  "--no-sandbox",
  "--disable-gpu-sandbox",
  "--disable-updates",
  "--skip-welcome",
  "--skip-release-notes",
];

/**
 * Gets hold of an editor. The result runs a suite in it, and settles when the editor is done.
 * What the editor says of the outcome is not used, because it reports success when its host is killed.
 */
export async function findHost() {
  const executable = mayUseDesktop() && (await downloadDesktop());
  if (executable) return (scene, run) => runOnDesktop(executable, scene, run);
  await findCodeServer();
  await findBrowser();
  return runInCodeServer;
}

function downloadDesktop() {
  return downloadAndUnzipVSCode({ cachePath: join(cacheDirectory(), "vscode") }).catch((error) => {
    console.error(`VS Code could not be downloaded (${messageOf(error)}), so the tests run in code-server.`);
  });
}

/** The library's own `runTests` would leave the window open if this process were killed. */
async function runOnDesktop(executable: string, scene: Scene, { paths, env, log }) {
  const suite = Object.entries(paths).map(([name, path]) => `--${name}=${path}`);
  const args = [
    ...createProfile(scene).args,
    ...UNATTENDED,
    ...suite,
    scene.workspaceFile ?? scene.workspace,
  ];
  const editor = new Child(executable, args, { env: { ...editorEnvironment(scene), ...env }, onLine: log });
  await editor.succeeded();
}

async function runInCodeServer(scene: Scene, { paths, env, log }) {
  const [url, page] = await Promise.all([startCodeServer(scene, paths, env), newPage(scene)]);
  await page.exposeFunction("codeAutomationExit", () => page.close());
  await page.exposeFunction("codeAutomationLog", (_level, args) => log(format(...[args].flat())));
  await page.goto(url);
  await page.waitForEvent("close", { timeout: 0 });
}
