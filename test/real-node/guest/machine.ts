import { cpSync, rmSync, writeFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { Child, temporaryDirectory } from "../../lab/processes";
import { condaPackage, SetupError } from "../../lab/programs";
import { writeImages } from "./images";
import { guestSystem } from "./system";

/** The kubelet must not be newer than the API server, so both get this version. */
export const KUBERNETES = "1.34.3";

/** QEMU leads this address of the guest's network to loopback. */
export const HOST_ADDRESS = "10.0.2.2";

const KERNEL_ARGUMENTS =
  "root=/dev/vda rw init=/init console=ttyS0 quiet mitigations=off net.ifnames=0 apparmor=0 panic=-1";

/** Gives all that the guest is made of. Only the first call needs the network. */
export async function guestParts() {
  const otherwise = "skip this suite";
  return {
    ...(await guestSystem()),
    kubernetes: await condaPackage(`kubernetes-node=${KUBERNETES}`, otherwise),
    nodejs: await condaPackage("nodejs=24", otherwise),
  };
}

/** The guest can reach all that this process can, so that must be loopback alone. */
export function assertIsolated() {
  if (Object.keys(networkInterfaces()).join() !== "lo")
    throw new SetupError("This suite needs a network namespace of its own. Run npm run test:real-node.");
}

/** Boots the guest under software emulation, with these further texts in its `/lab`. Its writes are thrown away. */
export async function bootGuest(files: Record<string, string>) {
  assertIsolated();
  const { kernel, initrd, disk, busybox, kubernetes, nodejs } = await guestParts();
  const directory = temporaryDirectory("guest");
  const [lab, labDisk] = [join(directory, "lab"), join(directory, "lab.img")];
  cpSync(join(__dirname, "files"), lab, { recursive: true });
  for (const [name, text] of Object.entries(files)) writeFileSync(join(lab, name), text);
  for (const name of ["kubelet", "kube-proxy"]) cpSync(join(kubernetes, "bin", name), join(lab, "bin", name));
  writeImages(lab, busybox, nodejs);
  await new Child("mkfs.ext4", ["-q", "-d", lab, labDisk, "1G"]).succeeded();
  rmSync(lab, { recursive: true });

  const drive = (file) => ["-drive", `file=${file},format=raw,if=virtio,cache=unsafe,snapshot=on`];
  const args = [
    ...["-accel", "tcg,tb-size=1024", "-cpu", "Nehalem", "-smp", "1", "-m", "3072"],
    ...["-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot"],
    ...["-kernel", kernel, "-initrd", initrd, "-append", KERNEL_ARGUMENTS],
    ...[...drive(disk), ...drive(labDisk), "-device", "virtio-rng-pci"],
    ...["-netdev", "user,id=n,ipv6=off,hostfwd=tcp:127.0.0.1:10250-:10250"],
    ...["-device", "virtio-net-pci,netdev=n,romfile="],
  ];
  const env = { PATH: process.env.PATH, TMPDIR: directory };
  return inThisSession(["nice", "qemu-system-x86_64", ...args], { env });
}

/**
 * Starts a program that gets SIGINT when this process ends. A session of its own would give it a share of the CPU of
 * its own, whatever its `nice`.
 */
export function inThisSession(command: string[], options) {
  return new Child("setpriv", ["--pdeathsig=INT", ...command], { ...options, detached: false });
}
