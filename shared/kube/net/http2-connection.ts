import { type ClientHttp2Session, type ClientHttp2Stream, connect } from "node:http2";
import type { TLSSocket } from "node:tls";
import { ConnectionError } from "../errors";
import type { TransportRequest, TransportResponse } from "./http-types";

/**
 * Seconds of silence until a PING is sent, the connection is reported as unresponsive, and it is closed. They
 * are counted in timer ticks and not read from a clock, so that a process starved of CPU does not blame the
 * network.
 */
const PING_AFTER = 4;
const UNRESPONSIVE_AFTER = 7;
const DEAD_AFTER = 11;

/** The lowest limit that API servers set. Above the limit, Node silently queues requests. */
const MAX_STREAMS = 100;

const STREAM_WINDOW_BYTES = 1 << 20;

/** One HTTP/2 connection, which notices when the other end has gone without closing it. */
export class Http2Connection {
  readonly #session: ClientHttp2Session;
  readonly #socket: TLSSocket;
  readonly #streams = new Map<ClientHttp2Stream, TransportRequest>();
  #silentTicks = 0;

  constructor(server: URL, socket: TLSSocket) {
    this.#socket = socket;
    this.#session = connect(server.origin, {
      createConnection: () => socket,
      settings: { initialWindowSize: STREAM_WINDOW_BYTES, enablePush: false },
      // In MB. The default of 10 refuses a handful of large Secrets in flight.
      maxSessionMemory: 128,
    });
    const timer = setInterval(() => this.#tick(), 1000).unref();
    this.#session
      .on("connect", () => this.#session.setLocalWindowSize(4 * STREAM_WINDOW_BYTES))
      .on("goaway", () => this.#closeWatches())
      .on("close", () => clearInterval(timer))
      // Each open stream gets the error too, and reports it.
      .on("error", () => {});
  }

  get isOpen(): boolean {
    return !this.#session.closed && !this.#session.destroyed;
  }

  get hasRoom(): boolean {
    const limit = Math.min(this.#session.remoteSettings?.maxConcurrentStreams ?? MAX_STREAMS, MAX_STREAMS);
    return this.isOpen && this.#streams.size < limit;
  }

  send(request: TransportRequest): Promise<TransportResponse> {
    const { method, path, headers, body, signal } = request;
    const stream = this.#session.request(
      { ":method": method, ":path": path, ...headers },
      { signal, endStream: body === undefined },
    );
    this.#streams.set(stream, request);
    if (body !== undefined) stream.end(body);

    return new Promise((resolve, reject) => {
      const unanswered = (): void =>
        reject(new ConnectionError("the connection closed before the server answered"));
      stream.on("error", reject).on("close", unanswered);
      stream.on("close", () => this.#streams.delete(stream));
      stream.on("response", (response) => {
        // Creating that error would capture a stack trace for every request, although nothing would use it.
        stream.off("close", unanswered);
        this.#noteActivity();
        const status = response[":status"] ?? 0;
        resolve({ status, retryAfter: response["retry-after"], body: this.#read(stream) });
      });
    });
  }

  /** Lets requests in flight finish, and sends watches to another connection. */
  retire(): void {
    this.#closeWatches();
    this.#session.close();
  }

  destroy(error?: Error): void {
    this.#session.destroy(error);
    // The session alone would wait for a dead peer to acknowledge the close.
    this.#socket.destroy();
  }

  async *#read(stream: ClientHttp2Stream): AsyncIterable<Buffer> {
    for await (const chunk of stream) {
      this.#noteActivity();
      yield chunk;
    }
  }

  #noteActivity(): void {
    if (this.#silentTicks >= UNRESPONSIVE_AFTER) this.#notifyWatches(true);
    this.#silentTicks = 0;
  }

  #tick(): void {
    this.#silentTicks++;
    if (this.#silentTicks === PING_AFTER && this.isOpen) {
      this.#session.ping((error) => error ?? this.#noteActivity());
    } else if (this.#silentTicks === UNRESPONSIVE_AFTER) {
      this.#notifyWatches(false);
    } else if (this.#silentTicks === DEAD_AFTER) {
      this.destroy(new ConnectionError("the connection stopped answering"));
    }
  }

  #notifyWatches(answering: boolean): void {
    for (const request of this.#streams.values()) request.onConnectionHealth?.(answering);
  }

  /** A closing connection cannot be pinged, so a watch that stayed on it could die unnoticed. */
  #closeWatches(): void {
    for (const [stream, request] of this.#streams) {
      if (request.onConnectionHealth) stream.destroy(new ConnectionError("the connection is closing"));
    }
  }
}
