import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { createSecureContext } from "node:tls";
import {
  type HttpEndpoint,
  type HttpServer,
  NoRoomError,
  type ServerCertificate,
} from "../../../shared/features/trigger/interfaces/http-server";
import { EvaluationError } from "../../../shared/util/interpreter/errors";
import { formatSize } from "../../../shared/util/interpreter/limits";
import type { ArgoMeta } from "../argo-objects/argo-object";
import type { MainThread } from "../shares/main-thread";
import { findEndpoint } from "./routing";
import {
  pathOf,
  reply,
  replyWithoutEndpoint,
  SERVER_OPTIONS,
  type WebhookEndpoints,
  type WebhookPorts,
} from "./webhook-ports";

type TlsOptions = NonNullable<Parameters<HttpServer["listen"]>[0]>;

/** Serves the endpoints that one EventSource declares on one port. */
export class WebhookServer implements HttpServer, WebhookEndpoints {
  port: number | undefined;
  readonly endpoints: readonly HttpEndpoint[];
  readonly #ports: WebhookPorts;
  readonly #mainThread: MainThread;
  readonly #source: ArgoMeta;
  readonly #declaredPort: number;
  #close: (() => void) | undefined;
  #isClosed = false;

  constructor(
    ports: WebhookPorts,
    mainThread: MainThread,
    source: ArgoMeta,
    declaredPort: number,
    endpoints: readonly HttpEndpoint[],
  ) {
    this.#ports = ports;
    this.#mainThread = mainThread;
    this.#source = source;
    this.#declaredPort = declaredPort;
    this.endpoints = endpoints;
  }

  async listen(tls?: TlsOptions): Promise<void> {
    const server = tls ? secureServer(tls) : createServer(SERVER_OPTIONS);
    server.on("request", (request, response) => {
      const endpoint = findEndpoint(this.endpoints, pathOf(request), request.method);
      if (endpoint) this.serve(endpoint, request, response, true);
      else replyWithoutEndpoint(request, response);
    });
    this.port = await this.#ports.open(this.#source, this.#declaredPort, server);
    // The shared port has no TLS, so serving these endpoints there would be a way around it.
    const unshare = tls ? undefined : this.#ports.share(this.#source, this);
    this.#close = () => {
      unshare?.();
      this.#ports.close(server);
    };
    if (this.#isClosed) this.#close();
  }

  sharedPort(): Promise<number | undefined> {
    return this.#ports.sharedPort();
  }

  isValidCertificate(certificate: ServerCertificate): boolean {
    try {
      createSecureContext(certificate);
      return true;
    } catch {
      return false;
    }
  }

  close(): void {
    this.#isClosed = true;
    this.#close?.();
  }

  serve(endpoint: HttpEndpoint, request: IncomingMessage, response: ServerResponse, hasRoom: boolean): void {
    const { method, rawHeaders, headers, url = "" } = request;
    const { namespace } = this.#source;
    const { bodies } = this.#ports;
    let heldBytes = 0;
    const hold = (bytes: number): boolean => {
      const fits = bodies.take(namespace, bytes);
      if (fits) heldBytes += bytes;
      return fits;
    };
    const handled = endpoint.handle({
      method,
      rawHeaders,
      query: url.slice(pathOf(request).length),
      header: (name) => headers[name]?.toString(),
      readBody: async (maxBytes) => {
        if (!hasRoom) throw new NoRoomError();
        const body = await readBody(request, maxBytes, hold);
        // Parsing and filtering follow.
        await this.#mainThread.awaitTurn(namespace);
        return body;
      },
    });
    void handled.then(([status, text]) => {
      bodies.giveBack(namespace, heldBytes);
      // Replies sent in one turn of the event loop wake the client once, which halves the cost of an event under load.
      setImmediate(() => {
        // A kept-alive connection would otherwise go on reaching this server after it has closed, or keep its place.
        if (this.#isClosed || !hasRoom) response.setHeader("connection", "close");
        reply(response, status, text);
      });
    });
  }
}

/** The rest of a refused body is read and discarded, so that the sender can finish and see the answer. */
function readBody(
  request: IncomingMessage,
  maxBytes: number,
  hold: (bytes: number) => boolean,
): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const finish = (error?: Error): void => {
      request.off("data", onData).off("end", finish).off("close", onClose).resume();
      if (error) reject(error);
      else resolve(Buffer.concat(chunks));
    };
    const onClose = (): void => finish(new Error("the sender went away"));
    const onData = (chunk: Buffer): void => {
      size += chunk.length;
      if (size > maxBytes) finish(tooLarge(maxBytes));
      else if (hold(chunk.length)) chunks.push(chunk);
      else finish(new NoRoomError());
    };
    if (Number(request.headers["content-length"]) > maxBytes) finish(tooLarge(maxBytes));
    else if (request.destroyed) onClose();
    else request.on("data", onData).on("end", finish).on("close", onClose);
  });
}

/** Each connection asks for the latest certificate, so a renewed one is used from the next connection on. */
function secureServer({ initial, latest }: TlsOptions): Server {
  const server = createSecureServer({
    ...SERVER_OPTIONS,
    ...initial,
    handshakeTimeout: SERVER_OPTIONS.headersTimeout,
  });
  let serving = initial;
  const renew = (certificate = serving): void => {
    if (certificate.cert !== serving.cert) server.setSecureContext(certificate);
    serving = certificate;
  };
  return server.on("connection", () => latest().then(renew, () => {}));
}

function tooLarge(maxBytes: number): EvaluationError {
  return new EvaluationError(`it is larger than ${formatSize(maxBytes)}`);
}
