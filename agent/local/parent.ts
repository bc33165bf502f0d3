import { CredentialsError } from "../../shared/kube/errors";
import { Credentials, type Login } from "../../shared/kube/login/credentials";
import type { ClusterChoice } from "../../shared/kube/login/kubeconfig";
import type { FromLocalAgent, LentLogin, ToLocalAgent } from "../../shared/protocol/local-agent";
import { Emitter } from "../../shared/util/emitter";
import { FlagError } from "../engine/flags";

/** The editor or the CLI that has started this process. */
export class ParentProcess {
  readonly received = new Emitter<[ToLocalAgent]>();

  /** The IPC channel closes whenever the parent ends, even if it is killed. This process then exits. */
  constructor() {
    if (!process.connected)
      throw new FlagError("--local is for the editor and the CLI; use undrift status --observe");
    process.on("disconnect", () => process.exit(0));
    process.on("message", (message: ToLocalAgent) => this.received.emit(message));
  }

  send(message: FromLocalAgent): void {
    process.send?.(message);
  }
}

/** A 401 that arrives this soon after a new login belongs to a request that was sent with the old one. */
const LATE_REFUSAL_MS = 2000;

/** Uses the parent's login until the cluster refuses it, so that this process never runs an exec plugin. */
export class BorrowedCredentials extends Credentials {
  readonly #parent: ParentProcess;
  #lent: Promise<LentLogin> | undefined;
  #trustedUntil = 0;

  constructor(parent: ParentProcess, choice: ClusterChoice) {
    super(choice);
    this.#parent = parent;
  }

  override async login(): Promise<Login> {
    this.#lent ??= this.#borrow();
    const { server, ...login } = await this.#lent;
    if (server !== this.server.href) {
      throw new CredentialsError(`the context ${this.context} now names another server; connect again`);
    }
    return login;
  }

  override forget(): void {
    if (performance.now() > this.#trustedUntil) this.#lent = undefined;
  }

  #borrow(): Promise<LentLogin> {
    this.#trustedUntil = Number.POSITIVE_INFINITY;
    return new Promise((resolve) => {
      const stopListening = this.#parent.received.listen((message) => {
        if (message.type !== "login") return;
        stopListening();
        this.#trustedUntil = performance.now() + LATE_REFUSAL_MS;
        resolve(message.login);
      });
      this.#parent.send({ type: "needs-login" });
    });
  }
}
