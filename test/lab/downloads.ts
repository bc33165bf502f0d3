// The official releases of Kubernetes and etcd, for a machine with no conda.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { createWriteStream, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { cacheDirectory } from "./paths";
import { removeAtExit } from "./processes";

const ETCD_VERSION = "v3.6.5";
const ARCHITECTURE = { x64: "amd64", ppc64: "ppc64le" }[process.arch] ?? process.arch;

const kubernetesSite = () => process.env.UNDRIFT_LAB_KUBERNETES_URL || "https://dl.k8s.io/release";
const etcdSite = () =>
  process.env.UNDRIFT_LAB_ETCD_URL || "https://github.com/etcd-io/etcd/releases/download";

/** `version` is a release such as 1.34.3, or a minor version for its last release. */
export function downloadKubernetes(name: string, version: string) {
  return cached(`kubernetes-${version}/${name}`, async (folder) => {
    if (process.platform !== "linux" && name !== "kubectl") throw new Error("it is released for Linux only");
    const isMinor = version.split(".").length === 2;
    const release = isMinor ? await textAt(`${kubernetesSite()}/stable-${version}.txt`) : `v${version}`;
    const url = `${kubernetesSite()}/${release}/bin/${process.platform}/${ARCHITECTURE}/${name}`;
    return download(url, await textAt(`${url}.sha256`), folder);
  });
}

export function downloadEtcd() {
  return cached(`etcd-${ETCD_VERSION}/etcd`, async (folder) => {
    if (process.platform !== "linux") throw new Error("the lab downloads it on Linux only");
    const name = `etcd-${ETCD_VERSION}-linux-${ARCHITECTURE}`;
    const sums = (await textAt(`${etcdSite()}/${ETCD_VERSION}/SHA256SUMS`)).split("\n");
    const sum = sums.find((line) => line.trim().endsWith(`${name}.tar.gz`))?.split(" ")[0];
    const archive = await download(`${etcdSite()}/${ETCD_VERSION}/${name}.tar.gz`, sum, folder);
    execFileSync("tar", ["--no-same-owner", "-xzf", archive, "-C", folder, `${name}/etcd`]);
    return join(folder, name, "etcd");
  });
}

/** A program enters the cache by a rename, so the cache never holds one that is partial or unchecked. */
async function cached(name: string, fetchInto: (folder: string) => Promise<string>) {
  const path = join(cacheDirectory(), "downloads", name);
  if (existsSync(path)) return path;
  mkdirSync(dirname(path), { recursive: true });
  const folder = removeAtExit(mkdtempSync(`${path}.`));
  try {
    renameSync(await fetchInto(folder), path);
  } finally {
    rmSync(folder, { recursive: true });
  }
  return path;
}

async function download(url: string, sha256: string | undefined, folder: string) {
  if (!sha256) throw new Error(`no checksum is published for ${url}`);
  console.error(`Downloading ${url} into ${cacheDirectory()}. This happens once.`);
  const [path, hash] = [join(folder, "download"), createHash("sha256")];
  async function* hashed(chunks) {
    for await (const chunk of chunks) {
      hash.update(chunk);
      yield chunk;
    }
  }
  await pipeline((await get(url)).body, hashed, createWriteStream(path, { mode: 0o755 }));
  if (hash.digest("hex") !== sha256) throw new Error(`${url} does not match its published checksum`);
  return path;
}

async function textAt(url: string) {
  return (await (await get(url)).text()).trim();
}

async function get(url: string) {
  const response = await fetch(url).catch((error) => {
    throw new Error(`${url} cannot be reached (${error.cause?.message ?? error.message})`);
  });
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return response;
}
