import { execFile } from "node:child_process";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as v from "valibot";
import { ValuesError } from "../chart/values";
import { AgentDeployment } from "../objects/agent-deployment";
import type { RenderedObject } from "../objects/manifest";

const USAGE_EXIT_CODE = 2;

/**
 * Runs the agent on this machine with the flags of each rendered Deployment, and throws if it refuses them. An upgrade
 * stops the old pod first, so a bad flag would leave no agent. With `--version`, the agent parses its flags and exits.
 */
export async function checkFlags(agentPath: string, objects: readonly RenderedObject[]): Promise<void> {
  for (const object of objects.filter(({ kind }) => kind === "Deployment")) {
    const deployment = v.parse(AgentDeployment, object);
    // Without the bundle, the pod runs an image, which may hold another version with other flags.
    if (!deployment.spec.template.spec.volumes.some(({ name }) => name === "bundle")) continue;
    const folder = await mkdtemp(join(tmpdir(), "undrift-files-"));
    try {
      const args = await localArgs(deployment, objects, folder);
      const problem = await usageErrorOf(agentPath, args);
      if (!problem) continue;
      const isTriggers = deployment.metadata.labels["app.kubernetes.io/component"] === "triggers";
      throw new ValuesError(
        `Bad value at ${isTriggers ? "triggers.args" : "args"}: ${problem.replaceAll(folder, "")}.`,
      );
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }
}

/** Writes the ConfigMaps that the pod mounts below `folder`, and returns the pod's flags with their paths leading there. */
async function localArgs(
  { metadata, spec }: AgentDeployment,
  objects: readonly RenderedObject[],
  folder: string,
): Promise<string[]> {
  const { containers, volumes } = spec.template.spec;
  // Only the kubelet knows what `$(VARIABLE)` stands for.
  let args = containers[0].args.filter((arg) => !arg.includes("$("));
  for (const { name, mountPath } of containers[0].volumeMounts) {
    const source = volumes.find((volume) => volume.name === name)?.configMap?.name;
    const configMap = objects.find(
      (one) =>
        one.kind === "ConfigMap" &&
        one.metadata.name === source &&
        one.metadata.namespace === metadata.namespace,
    );
    if (!configMap) {
      // The files of an extra volume are not here to check.
      args = args.filter((arg) => !arg.includes(`=${mountPath}`));
      continue;
    }
    await mkdir(join(folder, mountPath), { recursive: true });
    for (const [file, text] of Object.entries(configMap.data ?? {}))
      await writeFile(join(folder, mountPath, file), text);
    args = args.map((arg) => arg.replace(`=${mountPath}/`, () => `=${folder}${mountPath}/`));
  }
  return args;
}

function usageErrorOf(agentPath: string, args: readonly string[]): Promise<string | undefined> {
  // In the editor, the running program is Electron. `--enable-ha` needs the name of a pod.
  const env = { ELECTRON_RUN_AS_NODE: "1", POD_NAME: "undrift" };
  return new Promise((resolve) => {
    execFile(process.execPath, [agentPath, "--version", ...args], { env }, (error, _stdout, stderr) => {
      resolve(
        error?.code === USAGE_EXIT_CODE
          ? stderr.trim().replace(/^undrift: |; see --help$|\.$/g, "")
          : undefined,
      );
    });
  });
}
