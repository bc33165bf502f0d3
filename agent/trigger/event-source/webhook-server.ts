import { createHash, timingSafeEqual } from "node:crypto";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { createSecureContext } from "node:tls";
import { CAUSE_HEADER } from "../../../shared/features/trigger/events/event";
import { EventFault } from "../../../shared/util/interpreter/errors";
import { formatSize } from "../../../shared/util/interpreter/limits";
import { listOf } from "../../../shared/util/text";
import { CachedValue } from "../../../shared/features/trigger/source-types/webhook/cached-value";
import {
  conditionFor,
  type EventOf,
  type ListenerStatus,
  type SourceContext,
  type SourceListener,
} from "../../../shared/features/trigger/interfaces/source-type";
import { webhookPayload } from "../../../shared/features/trigger/source-types/webhook/payload";
import { pathOf, reply, SERVER_OPTIONS, type WebhookEndpoints, type WebhookPorts } from "./webhook-ports";

type Webhook = EventOf<"webhook">;
type Answer = [status: number, text: string];

interface Secrets {
  /** By the name of the event. */
  tokens: Map<string, string>;
  tls: { cert: string; key: string } | undefined;
}

const MAX_CAUSE_LENGTH = 64;
const NOT_STORED: Answer = [503, "the event could not be stored; try again"];

/** The webhooks that one EventSource declares on one port. */
export class WebhookPort implements SourceListener, WebhookEndpoints {
  readonly declaredPort: number;
  /** Undefined until it listens. */
  port: number | undefined;
  readonly #context: SourceContext;
  readonly #listeners: WebhookPorts;
  readonly #webhooks: readonly Webhook[];
  readonly #secrets: CachedValue<Secrets>;
  #close: (() => void) | undefined;
  #isStopped = false;

  constructor(
    context: SourceContext,
    listeners: WebhookPorts,
    declaredPort: number,
    webhooks: readonly Webhook[],
  ) {
    this.declaredPort = declaredPort;
    this.#context = context;
    this.#listeners = listeners;
    this.#webhooks = webhooks;
    this.#secrets = new CachedValue(() => this.#readSecrets(), context.changed);
  }

  async sync(): Promise<ListenerStatus> {
    const { account, source } = this.#context;
    const doing = `listening on ${listOf([...new Set(this.#webhooks.map(({ endpoint }) => endpoint))])}`;
    try {
      if (this.port === undefined) await this.#open(await this.#secrets.get());
      else if (this.#secrets.failure) await this.#secrets.get();
    } catch (error) {
      const trouble = account.explain(error);
      const isOurs = error !== this.#secrets.failure || error instanceof EventFault;
      return {
        activity: doing,
        problem: conditionFor(isOurs ? { ...trouble, reason: "ListenFailed" } : trouble, "serve the webhook"),
        retry: true,
      };
    }
    const shared = await this.#listeners.sharedPort();
    const details = this.#webhooks.map(({ name, method, endpoint, tls }) => {
      const own = `${name}: ${method} ${tls ? "https" : "http"}://:${this.port}${endpoint}`;
      if (tls) return own;
      return shared
        ? `${own}, or http://:${shared}/${source.namespace}/${source.name}${endpoint}`
        : `${own}; the port of --webhook-listen is taken`;
    });
    return { activity: doing, details };
  }

  stop(): void {
    this.#isStopped = true;
    this.#close?.();
  }

  has(path: string, method?: string): boolean {
    return this.#webhooks.some(
      (webhook) => webhook.endpoint === path && webhook.method === (method ?? webhook.method),
    );
  }

  serve(path: string, request: IncomingMessage, response: ServerResponse): void {
    const candidates = this.#webhooks.filter(({ endpoint }) => endpoint === path);
    const webhook = candidates.find(({ method }) => method === request.method) ?? candidates[0];
    if (!webhook) {
      reply(response, path === "/health" ? 200 : 404, path === "/health" ? "OK" : "no such endpoint");
      return;
    }
    void this.#answer(webhook, request)
      .catch(
        (error: unknown): Answer =>
          error instanceof EventFault ? [400, `the body is not acceptable: ${error.message}`] : NOT_STORED,
      )
      .then(([status, text]) => {
        if (status !== 200) this.#context.note(webhook.name, `refused with ${status}: ${text}`);
        // Answers that leave together wake their reader once, which halves the cost of an event under load.
        setImmediate(() => {
          // The connection may outlive this port, and must not go on reaching it.
          if (this.#isStopped) response.setHeader("connection", "close");
          reply(response, status, text);
        });
      });
  }

  async #answer(webhook: Webhook, request: IncomingMessage): Promise<Answer> {
    if (webhook.token) {
      const secrets = await this.#secrets.get().catch(() => undefined);
      if (!secrets) return [500, "the token cannot be checked"];
      if (!isBearer(request.headers.authorization, secrets.tokens.get(webhook.name)))
        return [401, "invalid authorization"];
    }
    if (request.method !== webhook.method) return [400, `the method must be ${webhook.method}`];

    const { method, rawHeaders, url = "" } = request;
    const body = await this.#readBody(request, webhook.maxBodyBytes);
    const payload = webhookPayload({ method, rawHeaders, body, query: url.slice(pathOf(request).length) });
    const cause = request.headers[CAUSE_HEADER]?.toString().slice(0, MAX_CAUSE_LENGTH);
    return !this.#isStopped && (await this.#context.emit(webhook, payload, { cause }))
      ? [200, "success"]
      : NOT_STORED;
  }

  /** What is left of a body that is refused is read and thrown away, so that the sender sees the answer. */
  #readBody(request: IncomingMessage, largest: number): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let size = 0;
      const finish = (error?: Error): void => {
        this.#listeners.countBody(-size);
        request.off("data", onData).off("end", finish).off("close", onClose).resume();
        if (error) reject(error);
        else resolve(Buffer.concat(chunks));
      };
      const onClose = (): void => finish(new Error("the sender went away"));
      const onData = (chunk: Buffer): void => {
        size += chunk.length;
        if (!this.#listeners.countBody(chunk.length)) finish(new Error("too many bodies at once"));
        else if (size > largest) finish(tooLarge(largest));
        else chunks.push(chunk);
      };
      if (Number(request.headers["content-length"]) > largest) finish(tooLarge(largest));
      else if (request.destroyed) onClose();
      else request.on("data", onData).on("end", finish).on("close", onClose);
    });
  }

  async #readSecrets(): Promise<Secrets> {
    const { account } = this.#context;
    const tokens = new Map<string, string>();
    for (const { name, token } of this.#webhooks) if (token) tokens.set(name, await account.readKey(token));
    const refs = this.#webhooks[0]?.tls;
    const tls = refs && { cert: await account.readKey(refs.cert), key: await account.readKey(refs.key) };
    try {
      if (tls) createSecureContext(tls);
    } catch {
      throw new EventFault("serverCertSecret and serverKeySecret are not a certificate and its key, in PEM");
    }
    return { tokens, tls };
  }

  async #open({ tls }: Secrets): Promise<void> {
    const server = tls ? this.#secureServer(tls) : createServer(SERVER_OPTIONS);
    server.on("request", (request, response) => this.serve(pathOf(request), request, response));
    this.port = await this.#listeners.open(this.#context.source, this.declaredPort, server);
    // The shared port is plain, so it must not be a way around TLS.
    const unshare = tls ? undefined : this.#listeners.share(this.#context.source, this);
    this.#close = () => {
      unshare?.();
      this.#listeners.close(server);
    };
    if (this.#isStopped) this.#close();
  }

  /** A connection has the certificate read again, so a renewed one serves those after it. */
  #secureServer(first: NonNullable<Secrets["tls"]>): Server {
    const server = createSecureServer({
      ...SERVER_OPTIONS,
      ...first,
      handshakeTimeout: SERVER_OPTIONS.headersTimeout,
    });
    let serving = first;
    const renew = ({ tls = serving }: Secrets): void => {
      if (tls.cert !== serving.cert) server.setSecureContext(tls);
      serving = tls;
    };
    return server.on("connection", () => this.#secrets.get().then(renew, () => {}));
  }
}

function tooLarge(largest: number): EventFault {
  return new EventFault(`it is larger than ${formatSize(largest)}`);
}

function isBearer(header: string | undefined, token: string | undefined): boolean {
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  return Boolean(token) && timingSafeEqual(digest(header ?? ""), digest(`Bearer ${token}`));
}
