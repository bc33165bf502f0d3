import { generateKeyPairSync, randomUUID } from "node:crypto";
import { cpSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { findBinaries } from "./binaries";
import { Kube } from "./kube";
import { writeKubeconfig } from "./kubeconfig";
import { freePort, LOOPBACK } from "./ports";
import { Child, temporaryDirectory } from "./processes";
import { eventually } from "./wait";

/** The test itself. */
export const ADMIN = "lab-admin";
/** The controllers, the node, the operator and the lab's housekeeping. It is kept out of the audit log. */
export const SYSTEM = "lab-system";
/** Kubernetes cannot add users while it runs, so `person-1` and onwards are there from the start. */
export const PEOPLE = 1000;

const STARTUP = { timeout: 240_000 };
const CONTROLLERS = [
  ...["deployment", "replicaset", "statefulset", "daemonset", "job", "cronjob", "disruption"],
  ...["garbagecollector", "namespace", "serviceaccount", "serviceaccount-token", "resourcequota"],
  ...["pv-protection", "pvc-protection", "clusterrole-aggregation"],
];
const AUDIT_POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  rules: [{ level: "None", users: [SYSTEM, "system:apiserver"] }, { level: "Metadata" }],
};

export interface ControlPlaneOptions {
  /** The share of HTTP/2 requests that are answered with a GOAWAY, as on EKS and OpenShift. At most 0.02. */
  goawayChance?: number;
  /** Each replaces the lab's own flag of the same name. */
  apiServerFlags?: string[];
  controllerManagerFlags?: string[];
}

/** Real etcd, kube-apiserver, kube-controller-manager and kube-scheduler, on loopback. */
export class ControlPlane {
  readonly directory = temporaryDirectory("lab");
  readonly auditLog = this.#file("audit.log");
  binaries: Awaited<ReturnType<typeof findBinaries>>;
  port: number;
  /** The API server's self-signed certificate for loopback. The lab's own servers use it too. */
  tls: { cert: string; key: string };
  readonly #secret = randomUUID();
  readonly #children: Child[] = [];
  #apiServer: Child;
  #etcd: Child;
  #etcdUrl: string;

  constructor(readonly options: ControlPlaneOptions = {}) {}

  get server() {
    return `https://${LOOPBACK}:${this.port}`;
  }

  credentialsOf(user: string) {
    return { server: this.server, ca: this.tls.cert, token: this.#tokenOf(user) };
  }

  /** Starts etcd and the API server. */
  async start() {
    this.binaries = await findBinaries();
    this.port = await freePort();
    this.#writeSettings();
    await this.#startEtcd();
    await this.#startApiServer();
  }

  /** Call this after installing CRDs: the garbage collector looks for new kinds only every 30 s. */
  startControllers() {
    const common = [
      `--kubeconfig=${writeKubeconfig(this.#file("system.kubeconfig"), this.credentialsOf(SYSTEM))}`,
      "--leader-elect=false",
      `--bind-address=${LOOPBACK}`,
      "--secure-port=0",
      "--kube-api-qps=200",
      "--kube-api-burst=400",
      ...(this.binaries.minorVersion < 23 ? ["--port=0"] : []),
    ];
    this.#run(this.binaries.scheduler, common);
    this.#run(
      this.binaries.controllerManager,
      [
        ...common,
        `--controllers=${CONTROLLERS.join(",")}`,
        `--service-account-private-key-file=${this.#file("service-account.key")}`,
        `--root-ca-file=${this.#file("apiserver.crt")}`,
        `--flex-volume-plugin-dir=${this.#file("volume-plugins")}`,
      ],
      this.options.controllerManagerFlags,
    );
  }

  /** Waits for a check as long as a slow machine may need, but not once a component has crashed. */
  waitFor(check) {
    return eventually(() => {
      for (const child of this.#children) child.assertRunning();
      return check();
    }, STARTUP);
  }

  /** Kills the API server and starts it again on the same port and data. */
  async restartApiServer() {
    this.#children.splice(this.#children.indexOf(this.#apiServer), 1);
    await this.#apiServer.kill();
    await this.#startApiServer();
  }

  /** Makes etcd forget its history, so that a paged list that is under way gets 410. */
  async compactEtcd() {
    const { header } = await this.#askEtcd("range", { key: btoa("/") });
    await this.#askEtcd("compaction", { revision: header.revision, physical: true });
  }

  /** Copies etcd's data as it is now, for `restoreEtcd`. No connection is broken. */
  async snapshotEtcd() {
    const snapshot = this.#file(`snapshot-${randomUUID()}`);
    this.#etcd.signal("SIGSTOP");
    try {
      // The temporary file is 64 MB of room for the next log.
      cpSync(this.#file("etcd"), snapshot, { recursive: true, filter: (path) => !path.endsWith(".tmp") });
    } finally {
      this.#etcd.signal("SIGCONT");
    }
    return snapshot;
  }

  /**
   * Takes the cluster back to a snapshot, resource versions included, and uses the snapshot up.
   * Every component is restarted, as Kubernetes advises after a restore.
   */
  async restoreEtcd(snapshot: string) {
    await this.stop();
    rmSync(this.#file("etcd"), { recursive: true });
    renameSync(snapshot, this.#file("etcd"));
    await this.#startEtcd();
    await this.#startApiServer();
    this.startControllers();
  }

  async stop() {
    await Promise.all(this.#children.splice(0).map((child) => child.kill()));
  }

  #writeSettings() {
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    writeFileSync(this.#file("service-account.key"), privateKey.export({ type: "sec1", format: "pem" }));
    writeFileSync(this.#file("audit-policy.json"), JSON.stringify(AUDIT_POLICY));
    const line = (user, group) => `${this.#tokenOf(user)},${user},${user},${group}\n`;
    const admins = [ADMIN, SYSTEM].map((user) => line(user, "system:masters"));
    const people = Array.from({ length: PEOPLE }, (_, index) => line(`person-${index + 1}`, "people"));
    writeFileSync(this.#file("tokens.csv"), [...admins, ...people].join(""));
  }

  async #startEtcd() {
    this.#etcdUrl = `http://${LOOPBACK}:${await freePort()}`;
    this.#etcd = this.#run(this.binaries.etcd, [
      `--data-dir=${this.#file("etcd")}`,
      `--listen-client-urls=${this.#etcdUrl}`,
      `--advertise-client-urls=${this.#etcdUrl}`,
      `--listen-peer-urls=http://${LOOPBACK}:${await freePort()}`,
      "--unsafe-no-fsync",
    ]);
    await this.waitFor(async () => (await fetch(`${this.#etcdUrl}/health`)).ok);
  }

  async #startApiServer() {
    this.#apiServer = this.#run(
      this.binaries.apiServer,
      [
        `--etcd-servers=${this.#etcdUrl}`,
        `--bind-address=${LOOPBACK}`,
        `--advertise-address=${LOOPBACK}`,
        `--secure-port=${this.port}`,
        `--cert-dir=${this.directory}`,
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--kubelet-preferred-address-types=InternalIP",
        "--authorization-mode=RBAC",
        `--token-auth-file=${this.#file("tokens.csv")}`,
        "--service-account-issuer=https://localhost",
        `--service-account-key-file=${this.#file("service-account.key")}`,
        `--service-account-signing-key-file=${this.#file("service-account.key")}`,
        `--audit-policy-file=${this.#file("audit-policy.json")}`,
        `--audit-log-path=${this.auditLog}`,
        // In megabytes. The log is read as it grows, so it must never rotate.
        "--audit-log-maxsize=100000",
        `--goaway-chance=${this.options.goawayChance ?? 0}`,
        ...(this.binaries.minorVersion < 21 ? ["--insecure-port=0"] : []),
      ],
      this.options.apiServerFlags,
    );
    await this.waitFor(() => {
      const read = (name) => readFileSync(this.#file(name), "utf8");
      this.tls = { cert: read("apiserver.crt"), key: read("apiserver.key") };
      return new Kube(this.credentialsOf(SYSTEM)).request("GET", "/readyz");
    });
  }

  async #askEtcd(call: string, body) {
    const reply = await fetch(`${this.#etcdUrl}/v3/kv/${call}`, {
      method: "POST",
      body: JSON.stringify(body),
    });
    if (!reply.ok) throw new Error(`etcd refused ${call}: ${await reply.text()}`);
    return reply.json();
  }

  #run(command: string, flags: string[], overrides: string[] = []) {
    const nameOf = (flag) => flag.split("=")[0];
    const args = [...flags.filter((flag) => !overrides.map(nameOf).includes(nameOf(flag))), ...overrides];
    // An empty environment keeps the user's ETCD_*, KUBE* and proxy settings out.
    const child = new Child(command, args, { cwd: this.directory, env: {} });
    this.#children.push(child);
    return child;
  }

  #tokenOf(user: string) {
    return `${user}.${this.#secret}`;
  }

  #file(name: string) {
    return join(this.directory, name);
  }
}
