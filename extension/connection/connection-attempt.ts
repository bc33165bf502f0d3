import { describeFailure } from "../../shared/client/cluster/failures";
import type { Link } from "../../shared/client/stream/feed";
import type { ConnectionState } from "./connection-state";
import type { Session } from "./session";

/** One try at a context. It is kept when it has ended, so that only a person starts the next. */
export class ConnectionAttempt {
  /** Undefined if the user declined, or it was closed meanwhile. */
  readonly opened: Promise<Session | undefined>;
  readonly #context: string;
  readonly #closing = new AbortController();
  #session: Session | undefined;
  /** Until there is a session to say. */
  #link: Link = { state: "connecting" };

  constructor(
    context: string,
    open: (closed: AbortSignal) => Promise<Session | undefined>,
    onChange: () => void,
  ) {
    this.#context = context;
    this.opened = open(this.#closing.signal).then((session) => this.#take(session, onChange));
    this.opened.catch((error: unknown) => this.#stop(describeFailure(error, context))).finally(onChange);
  }

  /** Undefined unless it is connected or trying to be. */
  get session(): Session | undefined {
    return this.outlook.link.state === "stopped" ? undefined : this.#session;
  }

  get outlook(): NonNullable<ConnectionState> {
    const feed = this.#session?.feed;
    return { context: this.#context, link: feed?.link ?? this.#link, view: feed?.view };
  }

  /** What was last heard stays, with its age. */
  close(): void {
    this.#session?.close();
    this.#closing.abort();
    this.#stop(`You disconnected from ${this.#context}.`);
  }

  #take(session: Session | undefined, onChange: () => void): Session | undefined {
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
    if (this.#link.state !== "stopped") this.#link = { state: "stopped", problem };
  }
}
