import { execFile } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { FILES_FOLDER } from "../chart/pod";
import { readValues, ValuesError } from "../chart/values";
import { agentsFor, type ChartAssets } from "../objects/manifest";

const WRONG_CALL = 2;

/**
 * Has the agent itself read its flags, since an upgrade stops the old pod before the new one could refuse
 * them. It reads them before it answers `--version`, and reaches no cluster.
 */
export async function checkFlags(
  blueprint: ChartAssets,
  namespace: string,
  valuesYaml: string,
): Promise<void> {
  const values = readValues(blueprint.values, valuesYaml);
  // An image may hold another version, with other flags.
  if (values.image.repository) return;
  const folder = await mkdtemp(join(tmpdir(), "undrift-files-"));
  try {
    for (const [name, text] of Object.entries(values.files)) await writeFile(join(folder, name), text);
    for (const { component, args } of agentsFor(values, namespace)) {
      // Only the kubelet knows what `$(VARIABLE)` stands for.
      const local = args
        .filter((arg) => !arg.includes("$("))
        .map((arg) => arg.replace(`=${FILES_FOLDER}/`, () => `=${folder}/`));
      const refusal = local.length > 0 && (await refusalOf(blueprint.program, local));
      if (!refusal) continue;
      const where = component === "triggers" ? "triggers.args" : "args";
      throw new ValuesError(`Bad value at ${where}: ${refusal.replaceAll(folder, FILES_FOLDER)}.`);
    }
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

function refusalOf(program: string, args: readonly string[]): Promise<string | undefined> {
  // In the editor, the running program is Electron.
  const env = { ELECTRON_RUN_AS_NODE: "1" };
  return new Promise((resolve) => {
    execFile(process.execPath, [program, "--version", ...args], { env }, (error, _stdout, stderr) => {
      resolve(
        error?.code === WRONG_CALL ? stderr.trim().replace(/^undrift: |; see --help$|\.$/g, "") : undefined,
      );
    });
  });
}
