import { describeFailure } from "../../shared/client/cluster/failures";
import type { ConnectionHealth } from "../../shared/client/stream/sources/status-source";
import type { ConnectionState } from "./connection-state";
import type { ClusterSession } from "./session";

/** One attempt to connect to a context. It is kept after it has ended, so that only the user starts another. */
export class ConnectionAttempt {
  /** Resolves to undefined if the user declined the login, or the attempt was closed meanwhile. */
  readonly opened: Promise<ClusterSession | undefined>;
  readonly #context: string;
  readonly #closing = new AbortController();
  #session: ClusterSession | undefined;
  /** The state of the connection until there is a session, whose feed then has it. */
  #health: ConnectionHealth = { state: "connecting" };

  constructor(
    context: string,
    open: (closed: AbortSignal) => Promise<ClusterSession | undefined>,
    onChange: () => void,
  ) {
    this.#context = context;
    this.opened = open(this.#closing.signal).then((session) => this.#onOpened(session, onChange));
    this.opened.catch((error: unknown) => this.#stop(describeFailure(error, context))).finally(onChange);
  }

  /** Undefined unless it is connected or trying to be. */
  get session(): ClusterSession | undefined {
    return this.state.health.state === "stopped" ? undefined : this.#session;
  }

  get state(): NonNullable<ConnectionState> {
    const feed = this.#session?.feed;
    return { context: this.#context, health: feed?.health ?? this.#health, view: feed?.view };
  }

  /** The last status stays in `state`, so that the views can show it with its age. */
  close(): void {
    this.#session?.close();
    this.#closing.abort();
    this.#stop(`You disconnected from ${this.#context}.`);
  }

  #onOpened(session: ClusterSession | undefined, onChange: () => void): ClusterSession | undefined {
    if (!session || this.#closing.signal.aborted) {
      session?.close();
      this.#stop(`You declined the login to ${this.#context} that this workspace brings.`);
      return undefined;
    }
    this.#session = session;
    session.feed.onChange(onChange);
    return session;
  }

  #stop(problem: string): void {
    if (this.#health.state !== "stopped") this.#health = { state: "stopped", problem };
  }
}
