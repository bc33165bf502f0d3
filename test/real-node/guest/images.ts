import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { temporaryDirectory } from "../../lab/processes";

/** It sleeps unless it is given a command, so it is also the runtime's pause image. */
export const BUSYBOX_IMAGE = "busybox:lab";
const SLEEP = ["sh", "-c", "trap exit TERM INT; sleep 2147483647 & wait"];
const OCI = "application/vnd.oci.image";

/**
 * Writes `busybox.tar` and `node.tar`, two OCI archives, into `folder`. The second stands in for the chart's
 * `node:24-alpine`. It has glibc, so it proves nothing about musl.
 */
export function writeImages(folder: string, busybox: string, nodePrefix: string) {
  const root = temporaryDirectory("image");
  cpSync(busybox, join(root, "bin/busybox"));
  const applets = run(busybox, "--list").split("\n");
  for (const applet of applets.filter((name) => name && name !== "busybox"))
    symlinkSync("busybox", join(root, "bin", applet));
  writeArchive(join(folder, "busybox.tar"), root, "lab");

  const node = join(nodePrefix, "bin/node");
  cpSync(node, join(root, "usr/local/bin/node"));
  for (const library of run("ldd", node).match(/\/\S+(?= \(0x)/g)) {
    const place = library.startsWith(nodePrefix) ? join("usr/local/lib", basename(library)) : library;
    cpSync(library, join(root, place), { dereference: true });
  }
  writeArchive(join(folder, "node.tar"), root, "24-alpine");
  rmSync(root, { recursive: true });
}

/** An image of one uncompressed layer. */
function writeArchive(archive: string, root: string, tag: string) {
  const layout = temporaryDirectory("oci");
  mkdirSync(join(layout, "blobs/sha256"), { recursive: true });
  const blob = (type, content) => {
    const digest = createHash("sha256").update(content).digest("hex");
    writeFileSync(join(layout, "blobs/sha256", digest), content);
    return { mediaType: `${OCI}.${type}`, digest: `sha256:${digest}`, size: Buffer.byteLength(content) };
  };

  run("tar", "--mode=a+rX", "-cf", archive, "-C", root, ".");
  const layer = blob("layer.v1.tar", readFileSync(archive));
  const config = blob(
    "config.v1+json",
    JSON.stringify({
      architecture: "amd64",
      os: "linux",
      config: { Env: ["PATH=/usr/local/bin:/bin"], Cmd: SLEEP },
      rootfs: { type: "layers", diff_ids: [layer.digest] },
    }),
  );
  const manifest = blob(
    "manifest.v1+json",
    JSON.stringify({ schemaVersion: 2, mediaType: `${OCI}.manifest.v1+json`, config, layers: [layer] }),
  );
  const manifests = [{ ...manifest, annotations: { "org.opencontainers.image.ref.name": tag } }];
  writeFileSync(join(layout, "index.json"), JSON.stringify({ schemaVersion: 2, manifests }));
  writeFileSync(join(layout, "oci-layout"), JSON.stringify({ imageLayoutVersion: "1.0.0" }));
  run("tar", "-cf", archive, "-C", layout, "oci-layout", "index.json", "blobs");
  rmSync(layout, { recursive: true });
}

function run(program: string, ...args: string[]) {
  return execFileSync(program, args, { encoding: "utf8" });
}
