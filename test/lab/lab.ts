import { join } from "node:path";
import type { Finding } from "../../shared/protocol/findings";
import type { Agent } from "./agent";
import { Audit } from "./audit";
import { manifest } from "./builders";
import { ADMIN, ControlPlane, type ControlPlaneOptions, PEOPLE, SYSTEM } from "./control-plane";
import { type CrdOptions, crd, installCrd, STANDARD_CRDS } from "./crds";
import { Identity, type Rights } from "./identities";
import { type AgentOptions, installAgent } from "./install-agent";
import { Janitor } from "./janitor";
import { Kube } from "./kube";
import { writeKubeconfig } from "./kubeconfig";
import { uniqueName } from "./names";
import { NatsOperator } from "./nats-operator";
import { SimulatedNode } from "./node";

/** A real control plane with a simulated node. Its fields are set by `start`. */
export class Lab {
  controlPlane: ControlPlane;
  /** A client that may do anything. */
  kube: Kube;
  /** The path of a kubeconfig for that same user. */
  kubeconfig: string;
  audit: Audit;
  node: SimulatedNode;
  nats: NatsOperator;
  janitor: Janitor;
  /** The agents that have been set up and not yet cleaned away. */
  readonly agents = new Set<Agent>();
  readonly #streamed: Finding[][] = [];
  #system: Kube;
  #people = 0;

  async start(options?: ControlPlaneOptions) {
    const plane = new ControlPlane(options);
    this.controlPlane = plane;
    await plane.start();

    const defer = (undo) => this.defer(undo);
    this.#system = new Kube(plane.credentialsOf(SYSTEM));
    this.janitor = new Janitor(this.#system);
    this.kube = new Kube(plane.credentialsOf(ADMIN));
    this.kube.observer = {
      storing: async ({ kind, metadata }) => kind === "Namespace" && this.janitor.settled(metadata.name),
      created: (object) => this.janitor.track(object),
      watching: (watch) => defer(() => watch.stop()),
    };
    this.kubeconfig = writeKubeconfig(join(plane.directory, "kubeconfig"), this.kube.credentials);
    this.audit = new Audit(plane.auditLog, this.kube);
    this.node = new SimulatedNode(this.#system.as("kubelet"), plane.tls, defer);
    this.nats = new NatsOperator(this.#system.as("nats-operator"), defer);

    await Promise.all(STANDARD_CRDS.map((options) => installCrd(this.#system, crd(options))));
    plane.startControllers();
    await Promise.all([this.node.start(), this.nats.start()]);
    await this.#defaultAccountOf("default");
    return this;
  }

  async stop() {
    await this.janitor?.abandon();
    this.nats?.stop();
    this.node?.stop();
    await this.controlPlane?.stop();
  }

  /** The minor version of Kubernetes: 34 for 1.34.3. */
  get minorVersion() {
    return this.controlPlane.binaries.minorVersion;
  }

  /** Runs a function when the present test ends, or the present suite if called from `before`. */
  defer(undo) {
    this.janitor.defer(undo);
  }

  /** Creates a namespace whose name starts with the prefix, and gives the name. */
  namespace(prefix = "test", metadata: { labels?: object; annotations?: object } = {}) {
    return this.ensureNamespace(uniqueName(prefix), metadata);
  }

  /** Creates a namespace of exactly this name, unless it exists. */
  async ensureNamespace(name: string, metadata?: { labels?: object; annotations?: object }) {
    await this.janitor.settled(name);
    const namespace = manifest("v1", "Namespace", name, metadata);
    if (metadata || !(await this.kube.find(namespace))) await this.kube.apply(namespace);
    await this.#defaultAccountOf(name);
    return name;
  }

  /** Sets up an agent, starts it and waits until it is ready. */
  async startAgent(options: AgentOptions = {}) {
    const agent = await this.installAgent(options);
    await agent.start();
    return agent;
  }

  /** Sets up an agent, for a test that calls `launch` or `start` itself. */
  async installAgent(options: AgentOptions = {}) {
    const agent = await installAgent(this, options);
    this.agents.add(agent);
    this.defer(() => {
      this.agents.delete(agent);
      this.#streamed.push(agent.history.findings);
    });
    return agent;
  }

  /** Every finding of the agents that were cleaned away since the last call. */
  takeStreamedFindings() {
    return this.#streamed.splice(0).flat();
  }

  /** Creates the ServiceAccount `namespace/name` with these rights. */
  async serviceAccount(name: string, rights: Rights = {}) {
    const account = await this.kube.apply(manifest("v1", "ServiceAccount", name));
    const request = { spec: { expirationSeconds: 7 * 24 * 3600 } };
    const { status } = await this.kube.request("POST", `${await this.kube.pathOf(account)}/token`, request);
    const credentials = { ...this.kube.credentials, token: status.token };
    return this.#identity(`system:serviceaccount:${name.replace("/", ":")}`, credentials, rights);
  }

  /** A new user with these rights. */
  person(rights: Rights = {}) {
    const user = `person-${(this.#people++ % PEOPLE) + 1}`;
    return this.#identity(user, this.controlPlane.credentialsOf(user), rights);
  }

  /** Installs a kind that accepts any fields, and waits until it is served. */
  installCrd(options: CrdOptions) {
    return installCrd(this.kube, crd(options));
  }

  /** Removes NatsCluster, EventSource or Sensor until the end of the test, or until the result is called. */
  async withoutCrd(kind: string) {
    const definition = crd(STANDARD_CRDS.find((options) => options.kind === kind));
    const restore = () => installCrd(this.#system, definition);
    this.defer(restore);
    await this.#system.delete(definition);
    await this.#system.gone(definition);
    return restore;
  }

  async #identity(user: string, credentials, rights: Rights) {
    const kubeconfig = join(this.controlPlane.directory, uniqueName("kubeconfig"));
    const identity = new Identity(this.kube, user, credentials, kubeconfig);
    await identity.grant(rights);
    return identity;
  }

  /** No pod is admitted to a namespace before this account is there, with its token where it has one. */
  #defaultAccountOf(namespace: string) {
    return this.controlPlane.waitFor(async () => {
      const account = await this.#system.get(`ServiceAccount ${namespace}/default`);
      return this.minorVersion >= 24 || account.secrets?.length > 0;
    });
  }
}
