import { createHash } from "node:crypto";
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cacheDirectory } from "../../lab/paths";
import { Child, removeAtExit } from "../../lab/processes";
import { findProgram, SetupError } from "../../lab/programs";

/** The programs that this machine needs, each with its Debian package. */
const HOST_PROGRAMS = {
  "qemu-system-x86_64": "qemu-system-x86",
  mmdebstrap: "mmdebstrap",
  ip: "iproute2",
  "mkfs.ext4": "e2fsprogs",
  openssl: "openssl",
  setpriv: "util-linux",
};

/** Debian 12's containerd is too old for the kubelet. */
const SUITE = "trixie";
const PACKAGES = [
  ...["linux-image-cloud-amd64", "initramfs-tools", "containerd", "runc", "containernetworking-plugins"],
  ...[
    "iptables",
    "nftables",
    "conntrack",
    "iproute2",
    "kmod",
    "procps",
    "busybox-static",
    "util-linux",
    "mount",
  ],
];

/** All that changes from run to run is on a second disk, so that this one can be kept. */
const INIT = `#!/bin/sh
export PATH=/lab/bin:/usr/sbin:/usr/bin
mkdir -p /lab && mount /dev/vdb /lab && exec sh /lab/boot.sh
`;

/** Runs before the kernel's package makes the initramfs, and keeps that small. */
const INITRAMFS_HOOK = `mkdir -p "$1/etc/initramfs-tools/conf.d" "$1/usr/share/initramfs-tools/modules.d"
echo MODULES=list > "$1/etc/initramfs-tools/conf.d/lab"
printf 'virtio_pci\\nvirtio_blk\\next4\\n' > "$1/usr/share/initramfs-tools/modules.d/lab"`;

/** Gives the guest's kernel, its root disk and its static busybox. They are made once, and kept in the cache. */
export async function guestSystem() {
  await installHostPrograms();
  const recipe = createHash("sha256").update([SUITE, PACKAGES, INIT, INITRAMFS_HOOK].join()).digest("hex");
  const folder = join(cacheDirectory(), `guest-${recipe.slice(0, 12)}`);
  if (!existsSync(folder)) await build(folder);
  const [kernel, initrd, disk, busybox] = ["vmlinuz", "initrd", "disk.img", "busybox"].map((name) =>
    join(folder, name),
  );
  return { kernel, initrd, disk, busybox };
}

async function installHostPrograms() {
  const missing = Object.entries(HOST_PROGRAMS).flatMap(([name, from]) => (findProgram(name) ? [] : from));
  if (missing.length === 0) return;
  if (!findProgram("apt-get")) throw new SetupError(`The guest needs these packages: ${missing.join(", ")}.`);
  console.error(`Installing ${missing.join(", ")} with apt-get.`);
  const env = { ...process.env, DEBIAN_FRONTEND: "noninteractive" };
  const wanted = [...missing, "debian-archive-keyring"];
  await new Child("apt-get", ["update"], { env }).succeeded();
  await new Child("apt-get", ["install", "--yes", "--no-install-recommends", ...wanted], { env }).succeeded();
}

async function build(folder: string) {
  console.error(`Building the guest's system into ${folder}. This happens once, and takes a few minutes.`);
  mkdirSync(cacheDirectory(), { recursive: true });
  const attempt = removeAtExit(mkdtempSync(`${folder}.`));
  const root = join(attempt, "root");
  await new Child("mmdebstrap", [
    "--mode=unshare",
    "--variant=minbase",
    `--include=${PACKAGES}`,
    `--setup-hook=${INITRAMFS_HOOK}`,
    SUITE,
    root,
  ]).succeeded();

  writeFileSync(join(root, "init"), INIT, { mode: 0o755 });
  copyFileSync(join(root, "vmlinuz"), join(attempt, "vmlinuz"));
  copyFileSync(join(root, "initrd.img"), join(attempt, "initrd"));
  copyFileSync(join(root, "usr/bin/busybox"), join(attempt, "busybox"));
  await new Child("mkfs.ext4", ["-q", "-d", root, join(attempt, "disk.img"), "6G"]).succeeded();
  rmSync(root, { recursive: true });
  renameSync(attempt, folder);
}
