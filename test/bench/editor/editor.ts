import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { build } from "esbuild";
import { findHost } from "../../editor/harness/hosts";
import { configMap, PROJECT_ROOT, until } from "../../lab";
import { removeAtExit } from "../../lab/processes";
import { setScene } from "../../lab/scene";
import { inParallel } from "../stage";
import { ALLOWED, FINDINGS, HANDOVER, LARGE_FILE, NAMESPACE, OVERLAID_FILE, REPORT } from "./setting";

const FILES = 10_000;
const MANIFESTS_IN_LARGE_FILE = 250;
const DATA = Object.fromEntries(Array.from({ length: 11 }, (_, n) => [`key-${n}`, `value-${n}`]));

/** Twenty lines. */
function manifestText(name: string, namespace?: string) {
  return [
    "---",
    "apiVersion: v1",
    "kind: ConfigMap",
    "metadata:",
    `  name: ${name}`,
    namespace ? `  namespace: ${namespace}` : "  # The overlay gives the namespace.",
    "  annotations:",
    `    ${ALLOWED}: "true"`,
    "data:",
    ...Object.entries(DATA).map(([key, value]) => `  ${key}: ${value}`),
    "",
  ].join("\n");
}

/** A GitOps repository: a folder for each app, with a kustomization and four manifests. */
function writeWorkspace(root: string) {
  const write = (path, text) => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  };
  const parts = [0, 1, 2, 3];
  for (let app = 0; app < FILES / 5; app++) {
    const resources = parts.map((part) => `  - part-${part}.yaml\n`).join("");
    const head = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization";
    write(`apps/${app}/kustomization.yaml`, `${head}\nnamespace: ${NAMESPACE}\nresources:\n${resources}`);
    for (const part of parts)
      write(`apps/${app}/part-${part}.yaml`, manifestText(`source-${4 * app + part}`));
  }
  const large = Array.from({ length: MANIFESTS_IN_LARGE_FILE }, (_, n) =>
    manifestText(`source-${n}`, NAMESPACE),
  );
  write(LARGE_FILE, large.join(""));
}

/** Only code within the extension's folder gets the extension's own instance of the `vscode` API. */
export async function measureInHost(runInHost, scene, entry: string, handover, report) {
  mkdirSync(join(PROJECT_ROOT, ".vscode-test"), { recursive: true });
  const outfile = join(removeAtExit(mkdtempSync(join(PROJECT_ROOT, ".vscode-test/bench-"))), "in-host.js");
  const entryPoints = [join(__dirname, entry)];
  await build({ entryPoints, outfile, bundle: true, platform: "node", packages: "external" });
  const log = (line) => {
    if (line.startsWith(REPORT)) report(...JSON.parse(line.slice(REPORT.length)));
    else if (/error/i.test(line)) console.error(line);
  };
  const paths = { extensionDevelopmentPath: PROJECT_ROOT, extensionTestsPath: outfile };
  await runInHost(scene, { paths, env: { [HANDOVER]: JSON.stringify(handover) }, log });
}

/** The extension in a real host, connected through the port-forward to an agent with 10,000 findings. */
export async function editor({ report }) {
  const runInHost = await findHost();
  const scene = await setScene();
  const { lab, agent, workspace } = scene;
  writeWorkspace(workspace);
  await lab.ensureNamespace(NAMESPACE);
  const annotations = { [ALLOWED]: "true" };
  await inParallel(FINDINGS, (n) =>
    lab.kube.create(configMap(`${NAMESPACE}/source-${n}`, DATA, { annotations })),
  );
  await agent.start();
  await until(() => agent.status.findings.size >= FINDINGS);

  const heard = agent.messages.length;
  const handover = {
    credentials: lab.kube.credentials,
    overlaid: join(workspace, OVERLAID_FILE),
    large: join(workspace, LARGE_FILE),
  };
  await measureInHost(runInHost, scene, "in-host.ts", handover, report);

  const messages = agent.messages.slice(heard);
  report("the stream meanwhile", "Undrift", {
    snapshots: messages.filter((text) => JSON.parse(text).type === "snapshot").length,
    "largest message kB": Math.max(...messages.map(({ length }) => length)) / 1000,
  });
  await lab.stop();
}
