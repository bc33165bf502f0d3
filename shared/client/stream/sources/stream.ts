import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { WebSocket } from "ws";
import { ConnectionError } from "../../../kube/errors";
import { type Message, ProtocolError, parseMessage } from "../../../protocol/messages";
import { AgentStatus } from "../../../protocol/status";
import { messageOf } from "../../../util/text";
import type { AgentRoute } from "../routes/route";
import { type FeedTiming, ReconnectingSource } from "./reconnecting";

/** Longer than the Lease of a leader that has died. */
const TAKEOVER_MS = 30_000;

class StandbyError extends Error {}

/** One agent's status stream. Among replicas, it goes on to the leader without reporting a failure. */
export class StreamSource extends ReconnectingSource {
  readonly #route: AgentRoute;

  constructor(route: AgentRoute, timing?: FeedTiming) {
    super(route.place, timing);
    this.#route = route;
  }

  protected async connect(signal: AbortSignal): Promise<never> {
    const deadline = performance.now() + TAKEOVER_MS;
    for (let standbys = 0; ; standbys++) {
      try {
        await this.#read(await this.#route.dial(signal), signal);
      } catch (error) {
        const isOnTheWay = error instanceof StandbyError && this.health.state !== "live";
        if (!isOnTheWay || performance.now() > deadline) throw error;
      }
      // A second standby means that the leader has gone, and its Lease has yet to run out.
      if (standbys > 0) await sleep(this.timing.firstRetryMs, undefined, { signal });
    }
  }

  #read(socket: WebSocket, signal: AbortSignal): Promise<never> {
    return new Promise((_, reject) => {
      const fail = (error: unknown): void => {
        reject(error);
        clearTimeout(silence);
        socket.removeAllListeners("message").terminate();
      };
      const silence = setTimeout(
        () => fail(new Error("The agent stopped answering.")),
        this.timing.silenceMs,
      );
      let connection: Duplex | undefined;
      socket.on("upgrade", (response) => {
        connection = response.socket;
      });
      // Bytes count as a sign of life, since a large snapshot may be slow to arrive whole.
      socket.on("open", () => connection?.on("data", () => silence.refresh()));
      socket.on("error", (error) => fail("code" in error ? new ConnectionError(messageOf(error)) : error));
      socket.on("close", () => fail(new Error("The connection to the agent was closed.")));
      socket.on("message", (data) => {
        try {
          this.#receive(parseMessage(String(data)));
        } catch (error) {
          fail(error);
        }
      });
      if (signal.aborted) fail(signal.reason);
      signal.addEventListener("abort", () => fail(signal.reason));
    });
  }

  #receive(message: Message): void {
    const leader = message.type === "heartbeat" ? undefined : message.agent?.leader;
    if (leader && this.#route.prefer) {
      this.#route.prefer(leader);
      throw new StandbyError(`That replica of the agent stands by for ${leader}.`);
    }
    if (message.type === "snapshot") this.status = new AgentStatus(message);
    else if (this.health.state === "live") this.status?.apply(message);
    else throw new ProtocolError("The agent's stream did not start with a snapshot.");
    this.markHeard();
    if (message.type !== "heartbeat") this.setHealth({ state: "live" });
  }
}
