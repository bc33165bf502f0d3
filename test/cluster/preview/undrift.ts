import { join } from "node:path";
import { stringify } from "yaml";
import { PROJECT_ROOT } from "../../lab";
import { fileOf, runProgram } from "../../lab/tools";

export function fileOfManifests(manifests) {
  return fileOf(
    manifests
      .map((manifest) => stringify(manifest, { version: "1.1", aliasDuplicateObjects: false }))
      .join("---\n"),
  );
}

/** The built CLI's `diff`, with its effects as `restart Deployment shop/web`. */
export async function diff(kubeconfig: string, ...args: string[]) {
  const result = await runProgram(
    process.execPath,
    [join(PROJECT_ROOT, "dist/cli.js"), "diff", "--format=json", ...args],
    kubeconfig,
  );
  const preview = result.stdout ? JSON.parse(result.stdout) : { effects: [] };
  const effects = preview.effects.map(
    ({ effect, object }) => `${effect} ${object.kind} ${object.namespace}/${object.name}`,
  );
  return { ...result, preview, effects };
}
