import { cpSync, existsSync, readFileSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import picomatch from "picomatch";
import { PROJECT_ROOT } from "../paths";
import { type Scene, writeSettings } from "../scene";

/** A shell that reads no profile, since a profile could point KUBECONFIG back at the user's own cluster. */
const LAB_SHELL = { lab: { path: "bash", args: ["--noprofile", "--norc"] } };

const QUIET_EDITOR = {
  "telemetry.telemetryLevel": "off",
  "update.mode": "none",
  "extensions.autoUpdate": false,
  "extensions.autoCheckUpdates": false,
  "extensions.ignoreRecommendations": true,
  "workbench.enableExperiments": false,
  "workbench.startupEditor": "none",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "chat.disableAIFeatures": true,
  "json.schemaDownload.enable": false,
  "remote.autoForwardPorts": false,
  "files.autoSave": "off",
  "editor.minimap.enabled": false,
  "terminal.integrated.profiles.linux": LAB_SHELL,
  "terminal.integrated.profiles.osx": LAB_SHELL,
  "terminal.integrated.defaultProfile.linux": "lab",
  "terminal.integrated.defaultProfile.osx": "lab",
};

/** Makes an editor profile apart from the user's own, and gives the arguments that select it. */
export function createProfile({ directory, settings }: Scene, { withExtension = false } = {}) {
  const [data, extensions] = [join(directory, "data"), join(directory, "extensions")];
  writeSettings(join(data, "User"), { ...QUIET_EDITOR, ...settings });
  // code-server reads a setting of machine scope, such as a path, only from here.
  const paths = Object.entries(settings).filter(([name]) => /^undrift\.(?:kubeconfig|.*Path)$/.test(name));
  writeSettings(join(data, "Machine"), Object.fromEntries(paths));
  if (withExtension) installExtension(extensions);
  const trust = settings["security.workspace.trust.enabled"] ? [] : ["--disable-workspace-trust"];
  return { data, args: ["--user-data-dir", data, "--extensions-dir", extensions, ...trust] };
}

/** Copies what the package ships, which is what `.vscodeignore` lets through. */
function installExtension(extensions: string) {
  const read = (name) => readFileSync(join(PROJECT_ROOT, name), "utf8");
  const { publisher, name, version } = JSON.parse(read("package.json"));
  const target = join(extensions, `${publisher}.${name}-${version}`);
  for (const pattern of read(".vscodeignore").match(/(?<=^!).+/gm)) {
    const base = join(PROJECT_ROOT, picomatch.scan(pattern).base);
    const filter = (path) =>
      statSync(path).isDirectory() || picomatch.isMatch(relative(PROJECT_ROOT, path), pattern);
    if (existsSync(base))
      cpSync(base, join(target, relative(PROJECT_ROOT, base)), { recursive: true, filter });
  }
}

/** The user's environment, but with the lab's cluster, and no tie to an editor that this may run in. */
export function editorEnvironment({ kubeconfig }: Scene) {
  const isForeign = (name) =>
    /^(VSCODE_|ELECTRON_|KUBERNETES_|CODE_SERVER_|NODE_OPTIONS$|PORT$|(HASHED_)?PASSWORD$)/.test(name);
  const inherited = Object.entries(process.env).filter(([name]) => !isForeign(name));
  return { ...Object.fromEntries(inherited), KUBECONFIG: kubeconfig, HISTFILE: "" };
}
