import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { downloadEtcd, downloadKubernetes } from "./downloads";
import { canUseConda, condaPackage, findProgram, SetupError } from "./programs";

const DEFAULT_KUBERNETES = "1.34.3";
const OTHERWISE =
  "put etcd, kube-apiserver, kube-controller-manager and kube-scheduler on PATH or in KUBEBUILDER_ASSETS";

/** Finds the control plane's programs: the user's own first, unless UNDRIFT_LAB_KUBERNETES names a version. */
export async function findBinaries(wanted = process.env.UNDRIFT_LAB_KUBERNETES) {
  const chosen = wanted?.replace(/^v/, "");
  const ownKubernetes = (name) => (chosen ? undefined : own(name));
  const ownApiServer = ownKubernetes("kube-apiserver");
  // Controllers must not be newer than their API server, so missing ones are fetched to match it.
  const version = ownApiServer ? `1.${minorVersionOf(ownApiServer)}` : chosen || DEFAULT_KUBERNETES;
  const kubernetes = async (name) => ownKubernetes(name) ?? fetched("kubernetes-server", version, name);

  const apiServer = await kubernetes("kube-apiserver");
  return {
    apiServer,
    controllerManager: await kubernetes("kube-controller-manager"),
    scheduler: await kubernetes("kube-scheduler"),
    etcd: own("etcd") ?? (await fetched("etcd", undefined, "etcd")),
    minorVersion: minorVersionOf(apiServer),
  };
}

function own(name: string) {
  return findProgram(name, [process.env.KUBEBUILDER_ASSETS]) ?? findProgram(name);
}

/** The kubectl of the lab's default release. The one on PATH may be of any age, or a wrapper. */
export function findKubectl() {
  return fetched("kubernetes-client", DEFAULT_KUBERNETES, "kubectl");
}

async function fetched(condaName: string, version: string | undefined, name: string) {
  const spec = version ? `${condaName}=${version}` : condaName;
  if (canUseConda(spec)) return join(await condaPackage(spec, OTHERWISE), "bin", name);
  try {
    return await (version ? downloadKubernetes(name, version) : downloadEtcd());
  } catch (error) {
    throw new SetupError(
      `The lab could not download ${name}: ${error.message}. Install micromamba (https://mamba.readthedocs.io), ` +
        `and it is fetched from conda-forge. Or ${OTHERWISE}.`,
    );
  }
}

function minorVersionOf(apiServer: string) {
  const printed = execFileSync(apiServer, ["--version"], { encoding: "utf8" });
  const [, minor] = /v1\.(\d+)/.exec(printed) ?? [];
  if (!minor) throw new Error(`${apiServer} does not say which Kubernetes it is: ${printed}`);
  return Number(minor);
}
