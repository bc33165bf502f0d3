import { type ChildProcess, fork } from "node:child_process";
import { existsSync } from "node:fs";
import { ApiError } from "../../../kube/errors";
import type { FromLocalAgent, ToLocalAgent } from "../../../protocol/local-agent";
import type { Cluster } from "../../cluster/cluster";
import { describeFailure, TerminalError } from "../../cluster/failures";
import { readableNamespaces } from "../../cluster/readable-namespaces";
import type { ActionTarget } from "../../status/target";
import { type AgentRoute, loopbackRoute } from "./route";

export interface LocalAgentOptions {
  /** The path of `dist/agent.js`. */
  program: string;
  /** Empty for all that the user may read. */
  namespaces: readonly string[];
  /** Where an agent's ledger would be. */
  agentNamespace: string;
}

/**
 * A login that is refused this soon after a renewal is not renewed again, since that may open a browser tab.
 */
const MIN_LOGIN_MS = 30_000;
const KEPT_ERROR_TEXT = 500;

/**
 * Runs the agent in a dry run, as a child process, and is the route to its stream. The child gets the
 * client's login over the IPC channel, and exits when that channel closes.
 */
export class LocalAgent implements AgentRoute {
  readonly place: string;
  readonly #cluster: Cluster;
  readonly #options: LocalAgentOptions;
  #child: ChildProcess | undefined;
  #route: Promise<AgentRoute> | undefined;
  #failure: Error | undefined;
  #logins = 0;
  #renewedAt = Number.NEGATIVE_INFINITY;

  constructor(cluster: Cluster, options: LocalAgentOptions) {
    this.place = cluster.context;
    this.#cluster = cluster;
    this.#options = options;
  }

  async dial(signal: AbortSignal): ReturnType<AgentRoute["dial"]> {
    if (!this.#route) {
      const scope = await readableNamespaces(this.#cluster, this.#options.namespaces, signal);
      signal.throwIfAborted();
      this.#route = this.#start(scope);
    }
    const route = await this.#route;
    if (this.#failure) throw this.#failure;
    return route.dial(signal);
  }

  resync(target: ActionTarget, token: string): void {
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
    // A dry run has nothing to store, so it needs no graceful shutdown.
    this.#child?.kill("SIGKILL");
  }

  #start(scope: readonly string[] = []): Promise<AgentRoute> {
    const { program, agentNamespace } = this.#options;
    if (!existsSync(program)) throw new TerminalError(`The agent's program is missing at ${program}.`);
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

    let stderrTail = "";
    child.stderr?.on("data", (text) => {
      stderrTail = `${stderrTail}${text}`.slice(-KEPT_ERROR_TEXT);
    });
    return new Promise((resolve, reject) => {
      const fail = (problem: string): void => {
        this.#failure ??= new TerminalError(problem);
        reject(this.#failure);
        this.close();
      };
      child.on("error", (error) => fail(`The local agent cannot be run: ${error.message}`));
      child.on("close", (code, signal) =>
        fail(
          `The local agent has stopped: ${stderrTail.trim().replace(/^undrift: /, "") || (signal ?? `exit code ${code}`)}`,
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
    const login = await credentials.login();
    if (isRenewal) this.#renewedAt = Date.now();
    this.#send({ type: "login", login: { ...login, server: credentials.server.href } });
  }

  #send(message: ToLocalAgent): void {
    // A child that has gone is reported when it closes.
    this.#child?.send(message, () => {});
  }
}
