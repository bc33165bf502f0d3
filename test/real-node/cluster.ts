import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Child, crd, eventually, isReady, Kube, LOOPBACK, writeKubeconfig } from "../lab";
import { ADMIN, ControlPlane } from "../lab/control-plane";
import { installCrd, STANDARD_CRDS } from "../lab/crds";
import { CertificateAuthority } from "./certificates";
import { assertIsolated, bootGuest, HOST_ADDRESS } from "./guest/machine";

/** An emulated CPU on a busy machine is some fifty times slower than a real node. */
export const SLOW = { timeout: 15 * 60_000 };

/** The API server dials a node by its name, and this one leads to the port that QEMU forwards. */
const NODE = "localhost";
const API_SERVICE_ADDRESS = "10.96.0.1";

/** The lab's control plane with all its controllers, and one node with a real kubelet and containerd. */
export class RealCluster {
  kube: Kube;
  kubeconfig: string;
  guest: Child;
  #plane: ControlPlane;

  async start() {
    assertIsolated();
    const ca = new CertificateAuthority();
    await this.#startControlPlane(ca);
    const server = `https://${HOST_ADDRESS}:${this.#plane.port}`;
    this.guest = await bootGuest({
      "ca.crt": ca.own.cert,
      "node.kubeconfig": guestKubeconfig(server, ca.issue("node", `/O=system:nodes/CN=system:node:${NODE}`)),
      "proxy.kubeconfig": guestKubeconfig(server, ca.issue("proxy", "/CN=system:kube-proxy")),
    });
    await eventually(async () => {
      this.guest.assertRunning();
      const node = await this.kube.find(`Node ${NODE}`);
      if (!node || !isReady(node))
        throw new Error(`The node is not ready. Its console:\n${this.guest.tail()}`);
    }, SLOW);
  }

  async stop() {
    await this.guest?.kill();
    await this.#plane?.stop();
  }

  async #startControlPlane(ca: CertificateAuthority) {
    const client = ca.issue("kubelet-client", "/O=system:masters/CN=kube-apiserver");
    const plane = new ControlPlane({
      apiServerFlags: [
        `--advertise-address=${HOST_ADDRESS}`,
        "--endpoint-reconciler-type=lease",
        "--authorization-mode=Node,RBAC",
        "--enable-admission-plugins=NodeRestriction",
        `--client-ca-file=${ca.own.certFile}`,
        `--kubelet-client-certificate=${client.certFile}`,
        `--kubelet-client-key=${client.keyFile}`,
        "--kubelet-preferred-address-types=Hostname",
      ],
      controllerManagerFlags: ["--controllers=*", "--node-monitor-grace-period=5m"],
    });
    this.#plane = plane;
    // The API server makes a certificate of its own only where it finds none.
    const serving = ca.issue("server", "/CN=kubernetes", [LOOPBACK, HOST_ADDRESS, API_SERVICE_ADDRESS]);
    writeFileSync(join(plane.directory, "apiserver.crt"), serving.cert + ca.own.cert);
    writeFileSync(join(plane.directory, "apiserver.key"), serving.key);
    await plane.start();

    this.kube = new Kube(plane.credentialsOf(ADMIN));
    this.kubeconfig = writeKubeconfig(join(plane.directory, "kubeconfig"), this.kube.credentials);
    await Promise.all(STANDARD_CRDS.map((options) => installCrd(this.kube, crd(options))));
    plane.startControllers();
  }
}

function guestKubeconfig(server: string, { cert, key }) {
  const name = "lab";
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    "current-context": name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster: { server, "certificate-authority": "/lab/ca.crt" } }],
    users: [{ name, user: { "client-certificate-data": btoa(cert), "client-key-data": btoa(key) } }],
  });
}
