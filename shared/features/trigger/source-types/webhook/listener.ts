import { EvaluationError } from "../../../../util/interpreter/errors";
import { listOf } from "../../../../util/text";
import type { Condition } from "../../../common/report";
import { CAUSE_HEADER } from "../../events/event";
import {
  type HttpReply,
  type HttpServer,
  type IncomingRequest,
  NoRoomError,
  type ServerCertificate,
} from "../../interfaces/http-server";
import { conditionFor } from "../../interfaces/problem";
import type {
  ListenerStatus,
  SourceContext,
  SourceEvent,
  SourceEvents,
  SourceListener,
} from "../../interfaces/source-type";
import { CachedValue } from "./cached-value";
import { isSameSecret } from "./secret";
import type { WebhookSpec } from "./spec";

type Webhook = SourceEvent<WebhookSpec>;

interface WebhookSecrets {
  /** By the name of the event. */
  tokens: Map<string, string>;
  signingSecrets: Map<string, string>;
  tls: ServerCertificate | undefined;
}

const MAX_CAUSE_LENGTH = 64;
const NOT_STORED: HttpReply = [503, "the event could not be stored; try again"];
const NO_ROOM: HttpReply = [503, "this namespace has too many requests under way; try again"];
/** How long after the last refusal the finding says so. */
const OVERLOAD_SHOWN_MS = 60_000;
const OVERLOADED: Condition = {
  state: "blocked",
  reason: "TooManyRequests",
  summary: "refusing requests",
  message:
    "A request was answered with 503 in the last minute, because the unfinished requests in this namespace had used up its share of the agent; send fewer or smaller ones at once.",
};

/** Serves the webhooks that one EventSource declares on one port. */
export class WebhookListener implements SourceListener {
  readonly #context: SourceContext;
  readonly #webhooks: SourceEvents<WebhookSpec>;
  readonly #server: HttpServer;
  readonly #secrets: CachedValue<WebhookSecrets>;
  readonly #stopped = new AbortController();
  #overloadedUntil: number | undefined;

  constructor(context: SourceContext, webhooks: SourceEvents<WebhookSpec>) {
    this.#context = context;
    this.#webhooks = webhooks;
    this.#secrets = new CachedValue(() => this.#readSecrets(), context.changed);
    this.#server = context.httpServer(
      webhooks[0].port,
      webhooks.map((webhook) => ({
        path: webhook.endpoint,
        pattern: webhook.pattern,
        method: webhook.method,
        handle: (request) => this.#handle(webhook, request),
      })),
    );
  }

  async sync(): Promise<ListenerStatus> {
    const { account, source } = this.#context;
    const activity = `listening on ${listOf([...new Set(this.#webhooks.map(({ endpoint }) => endpoint))])}`;
    try {
      if (this.#server.port === undefined) await this.#listen();
      else if (this.#secrets.failure) await this.#secrets.get();
    } catch (error) {
      const explained = account.explain(error);
      const isReadFailure = error === this.#secrets.failure && !(error instanceof EvaluationError);
      const problem = conditionFor(
        isReadFailure ? explained : { ...explained, reason: "ListenFailed" },
        "serve the webhook",
      );
      return { activity, port: this.#server.port, problem, retry: true };
    }
    const { port } = this.#server;
    const shared = await this.#server.sharedPort();
    const details = this.#webhooks.map(({ name, method, endpoint, tls }) => {
      const own = `${name}: ${method} ${tls ? "https" : "http"}://:${port}${endpoint}`;
      if (tls) return own;
      return shared
        ? `${own}, or http://:${shared}/${source.namespace}/${source.name}${endpoint}`
        : `${own}; the port of --webhook-listen is taken`;
    });
    return { activity, port, details, warning: this.#overloadedUntil === undefined ? undefined : OVERLOADED };
  }

  stop(): void {
    this.#stopped.abort();
    this.#server.close();
  }

  async #listen(): Promise<void> {
    const { tls } = await this.#secrets.get();
    await this.#server.listen(tls && { initial: tls, latest: async () => (await this.#secrets.get()).tls });
  }

  async #handle(webhook: Webhook, request: IncomingRequest): Promise<HttpReply> {
    const [status, text] = await this.#receive(webhook, request).catch((error: unknown): HttpReply => {
      if (error instanceof EvaluationError) return [400, `the body is not acceptable: ${error.message}`];
      if (!(error instanceof NoRoomError)) return NOT_STORED;
      void this.#showOverload();
      return NO_ROOM;
    });
    if (status !== 200) this.#context.note(webhook.name, `refused with ${status}: ${text}`);
    return [status, text];
  }

  async #showOverload(): Promise<void> {
    const { signal } = this.#stopped;
    const isShown = this.#overloadedUntil !== undefined;
    this.#overloadedUntil = performance.now() + OVERLOAD_SHOWN_MS;
    if (isShown) return;
    while (performance.now() < this.#overloadedUntil && !signal.aborted)
      await this.#context.sleep(this.#overloadedUntil - performance.now(), signal);
    this.#overloadedUntil = undefined;
    this.#context.changed();
  }

  async #receive(webhook: Webhook, request: IncomingRequest): Promise<HttpReply> {
    const { name, token, signature } = webhook;
    const secrets = (token || signature) && (await this.#secrets.get().catch(() => undefined));
    if ((token || signature) && !secrets) return [500, "the token cannot be checked"];
    // An empty secret lets nobody in.
    const [bearer, signingSecret] = [secrets?.tokens.get(name), secrets?.signingSecrets.get(name)];
    if (token && !(bearer && isSameSecret(request.header("authorization"), `Bearer ${bearer}`)))
      return [401, "invalid authorization"];
    if (request.method !== webhook.method) return [400, `the method must be ${webhook.method}`];

    const body = await request.readBody(webhook.maxBodyBytes);
    if (signature && !(signingSecret && signature.isValid(request, body, signingSecret)))
      return [401, "invalid signature or token"];
    const payload = webhook.payloadOf(request, body);
    const cause = request.header(CAUSE_HEADER)?.slice(0, MAX_CAUSE_LENGTH);
    return !this.#stopped.signal.aborted && (await this.#context.emit(webhook, payload, { cause }))
      ? [200, "success"]
      : NOT_STORED;
  }

  async #readSecrets(): Promise<WebhookSecrets> {
    const { account } = this.#context;
    const tokens = new Map<string, string>();
    const signingSecrets = new Map<string, string>();
    for (const { name, token, signature } of this.#webhooks) {
      if (token) tokens.set(name, await account.readKey(token));
      if (signature) signingSecrets.set(name, await account.readKey(signature.secret));
    }
    const refs = this.#webhooks[0].tls;
    const tls = refs && { cert: await account.readKey(refs.cert), key: await account.readKey(refs.key) };
    if (tls && !this.#server.isValidCertificate(tls))
      throw new EvaluationError(
        "serverCertSecret and serverKeySecret are not a certificate and its key, in PEM",
      );
    return { tokens, signingSecrets, tls };
  }
}
