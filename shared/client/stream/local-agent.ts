import { type ChildProcess, fork } from "node:child_process";
import { existsSync } from "node:fs";
import { ApiError } from "../../kube/errors";
import type { FromLocalAgent, ToLocalAgent } from "../../protocol/local-agent";
import type { Cluster } from "../cluster/cluster";
import { DeadEndError, describeFailure } from "../cluster/failures";
import { readableScope } from "../cluster/readable-namespaces";
import type { Target } from "../status/target";
import { loopbackRoute, type Route } from "./route";

export interface ObserverOptions {
  /** The path of `dist/agent.js`. */
  program: string;
  /** Empty for all that the user may read. */
  namespaces: readonly string[];
  /** Where an agent's ledger would be. */
  agentNamespace: string;
}

/** A login that is refused this soon after it was renewed will not get better, and may open a browser tab. */
const MIN_LOGIN_MS = 30_000;
const KEPT_ERROR_TEXT = 500;

/**
 * The way to an agent that runs on this machine as our child, in a dry run. It borrows our login over
 * the IPC channel, and ends when that closes, however we end.
 */
export class Observer implements Route {
  readonly place: string;
  readonly #cluster: Cluster;
  readonly #options: ObserverOptions;
  #child: ChildProcess | undefined;
  #route: Promise<Route> | undefined;
  #failure: Error | undefined;
  #logins = 0;
  #renewedAt = Number.NEGATIVE_INFINITY;

  constructor(cluster: Cluster, options: ObserverOptions) {
    this.place = cluster.context;
    this.#cluster = cluster;
    this.#options = options;
  }

  async dial(signal: AbortSignal): ReturnType<Route["dial"]> {
    if (!this.#route) {
      const scope = await readableScope(this.#cluster, this.#options.namespaces, signal);
      signal.throwIfAborted();
      this.#route = this.#start(scope);
    }
    const route = await this.#route;
    if (this.#failure) throw this.#failure;
    return route.dial(signal);
  }

  resync(target: Target, token: string): void {
    if (!this.#child?.connected) throw this.#failure ?? new Error("The local agent has not started yet.");
    const object =
      target.type === "namespace"
        ? { apiVersion: "v1", kind: "Namespace", name: target.namespace }
        : target.type === "object"
          ? target.object
          : undefined;
    this.#send({ type: "resync", object, token });
  }

  close(): void {
    // It has nothing to store.
    this.#child?.kill("SIGKILL");
  }

  #start(scope: readonly string[] = []): Promise<Route> {
    const { program, agentNamespace } = this.#options;
    if (!existsSync(program)) throw new DeadEndError(`The agent's program is missing at ${program}.`);
    const { context, kubeconfig = process.env.KUBECONFIG } = this.#cluster;
    const args = ["--local", `--context=${context}`, `--namespaces=${scope.join()}`];
    const child = fork(program, args, {
      env: {
        ...process.env,
        // In VS Code on a desktop, our own executable is Electron.
        ELECTRON_RUN_AS_NODE: "1",
        // An inspector's port would give every Secret to any user of this machine.
        NODE_OPTIONS: undefined,
        KUBECONFIG: kubeconfig,
        KUBERNETES_NAMESPACE: undefined,
        POD_NAMESPACE: agentNamespace,
        POD_NAME: undefined,
      },
      execArgv: [],
      serialization: "advanced",
      stdio: ["ignore", "ignore", "pipe", "ipc"],
    });
    this.#child = child;

    let complaint = "";
    child.stderr?.on("data", (text) => {
      complaint = `${complaint}${text}`.slice(-KEPT_ERROR_TEXT);
    });
    return new Promise((resolve, reject) => {
      const fail = (problem: string): void => {
        this.#failure ??= new DeadEndError(problem);
        reject(this.#failure);
        this.close();
      };
      child.on("error", (error) => fail(`The local agent cannot be run: ${error.message}`));
      child.on("close", (code, signal) =>
        fail(
          `The local agent has stopped: ${complaint.trim().replace(/^undrift: /, "") || (signal ?? `exit code ${code}`)}`,
        ),
      );
      child.on("message", (message: FromLocalAgent) => {
        if (message.type === "listening") resolve(loopbackRoute(message.port, message.key));
        else this.#lendLogin().catch((error: unknown) => fail(describeFailure(error, this.place)));
      });
    });
  }

  async #lendLogin(): Promise<void> {
    const { credentials } = this.#cluster;
    const isRenewal = this.#logins++ > 0;
    if (isRenewal && Date.now() - this.#renewedAt < MIN_LOGIN_MS) throw new ApiError(401, undefined);
    if (isRenewal) credentials.forget();
    const { headers, tls, tlsIdentity } = await credentials.login();
    if (isRenewal) this.#renewedAt = Date.now();
    this.#send({ type: "login", login: { server: credentials.server.href, headers, tls, tlsIdentity } });
  }

  #send(message: ToLocalAgent): void {
    // A child that has gone is reported when it closes.
    this.#child?.send(message, () => {});
  }
}
