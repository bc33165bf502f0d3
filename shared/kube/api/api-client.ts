import * as v from "valibot";
import { messageOf } from "../../util/text";
import { ApiError, ConnectionError, hasStatus } from "../errors";
import type { Credentials } from "../login/credentials";
import type { TransportRequest } from "../net/http-types";
import type { KubeObject, ObjectRef } from "../objects";
import { pathOf, type ResourceLocation, resourceName } from "../resources";
import { jsonLines, ListSplitter, parseJson, readAll } from "./json-stream";
import { MIN_PAGE_SIZE, nextPageSize } from "./paging";
import { resendWhileThrottled } from "./throttling";
import { Transport } from "./transport";

export type WriteVerb = "create" | "update" | "patch" | "delete";
type Verb = "get" | "list" | "watch" | WriteVerb;
export type PatchType =
  "merge-patch+json" | "strategic-merge-patch+json" | "json-patch+json" | "apply-patch+yaml";

export interface CallOptions {
  query?: Record<string, string | undefined>;
  /** The user to impersonate. */
  as?: string;
  /** The object on whose behalf the request is made. */
  cause?: ObjectRef;
  /** Asks for `metadata` alone. */
  metadataOnly?: boolean;
  /** How long the server may stay silent, or keep answering 429. */
  timeoutMs?: number;
  /** Throws a 429 at once, for a caller that does its own waiting. A watch always does. */
  failIfThrottled?: boolean;
  signal?: AbortSignal;
}

export interface WriteCall extends ResourceLocation, CallOptions {
  verb: WriteVerb;
  body?: unknown;
  /** A merge patch by default. */
  patchType?: PatchType;
}

export interface WatchCall extends ResourceLocation, CallOptions {
  onOpen(): void;
  onConnectionHealth(answering: boolean): void;
  onEvent(type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK", object: KubeObject): void;
}

export interface RequestRecord {
  verb: Verb;
  /** `secrets`, `pods/eviction`, or `discovery` for a path that is no resource. */
  resource: string;
  /** 0 if no answer came. */
  status: number;
  as?: string;
  cause?: ObjectRef;
}

interface Exchange extends CallOptions, Pick<TransportRequest, "path" | "body" | "onConnectionHealth"> {
  verb: Verb;
  resourceName: string;
  contentType?: string;
}

const METHODS = {
  get: "GET",
  list: "GET",
  watch: "GET",
  create: "POST",
  update: "PUT",
  patch: "PATCH",
  delete: "DELETE",
} as const satisfies Record<Verb, string>;

const REQUEST_TIMEOUT_MS = 35_000;

const Named = v.object({ metadata: v.object({ name: v.string() }) });
const Versioned = v.object({ metadata: v.object({ resourceVersion: v.string() }) });
const Page = v.object({
  metadata: v.object({ resourceVersion: v.optional(v.string(), ""), continue: v.optional(v.string()) }),
});
const WatchEvent = v.object({
  type: v.picklist(["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"]),
  object: v.unknown(),
});

/**
 * A client of the Kubernetes API that works on plain JSON. It sends a request again only if the server says that it
 * did not process it. After any other failure, the caller decides.
 */
export class ApiClient {
  readonly credentials: Credentials;
  readonly #transport: Transport;
  readonly #userAgent: string;
  readonly #onRequest: ((record: RequestRecord) => void) | undefined;

  constructor(credentials: Credentials, userAgent: string, onRequest?: (record: RequestRecord) => void) {
    this.credentials = credentials;
    this.#transport = new Transport(credentials);
    this.#userAgent = userAgent;
    this.#onRequest = onRequest;
  }

  /** Undefined if there is no such object. */
  async get(call: ResourceLocation & CallOptions & { name: string }): Promise<KubeObject | undefined> {
    try {
      return objectOf(Named, await this.#exchange(exchangeFor("get", call), readJson));
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  /** Reads a path that is no resource, such as `/version`. */
  getPath(path: string, options: CallOptions = {}): Promise<unknown> {
    return this.#exchange({ ...options, verb: "get", resourceName: "discovery", path }, readJson);
  }

  /** Calls `onItem` for each object of every page, and returns the list's resourceVersion. */
  async list(call: ResourceLocation & CallOptions, onItem: (object: KubeObject) => void): Promise<string> {
    let next: string | undefined;
    for (let size = MIN_PAGE_SIZE; ; ) {
      const query = { limit: String(size), ...call.query, continue: next };
      let bytes = 0;
      const page = await this.#exchange(exchangeFor("list", { ...call, query }), async (body) => {
        const splitter = new ListSplitter((item) => onItem(objectOf(Named, item)));
        for await (const chunk of body) {
          bytes += chunk.length;
          splitter.write(chunk);
        }
        return expected(Page, splitter.end()).metadata;
      });
      if (!page.continue) return page.resourceVersion;
      next = page.continue;
      size = nextPageSize(size, bytes);
    }
  }

  /** For a list that is known to be short. */
  async listAll(call: ResourceLocation & CallOptions): Promise<KubeObject[]> {
    const objects: KubeObject[] = [];
    await this.list(call, (object) => objects.push(object));
    return objects;
  }

  /** Resolves when the server ends the watch. An ERROR event is thrown like any other refusal. */
  watch(call: WatchCall): Promise<void> {
    const query = { ...call.query, watch: "true", allowWatchBookmarks: "true" };
    return this.#exchange(
      { ...exchangeFor("watch", { ...call, query }), onConnectionHealth: call.onConnectionHealth },
      async (body) => {
        call.onOpen();
        for await (const line of jsonLines(body)) {
          const { type, object } = expected(WatchEvent, line);
          if (type === "ERROR") throw new ApiError(500, object);
          call.onEvent(type, objectOf(Versioned, object));
        }
      },
    );
  }

  /** Returns the object as it now is, or undefined if the server answered with a Status. */
  async write(call: WriteCall): Promise<KubeObject | undefined> {
    if (call.verb !== "create" && call.name === undefined) throw new TypeError(`${call.verb} needs a name`);
    const contentType = `application/${call.verb === "patch" ? (call.patchType ?? "merge-patch+json") : "json"}`;
    const body = call.body === undefined ? undefined : JSON.stringify(call.body);
    const answer = await this.#exchange({ ...exchangeFor(call.verb, call), contentType, body }, readJson);
    return v.is(Named, answer) ? objectOf(Named, answer) : undefined;
  }

  /** Sends what the server answers and does not store: a review, or a create with `dryRun`. */
  ask(call: ResourceLocation & CallOptions & { body: unknown }): Promise<unknown> {
    const content = { contentType: "application/json", body: JSON.stringify(call.body) };
    return this.#exchange({ ...exchangeFor("create", call), ...content }, readJson);
  }

  close(): void {
    this.#transport.close();
  }

  #exchange<T>(exchange: Exchange, read: (body: AsyncIterable<Buffer>) => Promise<T>): Promise<T> {
    const { verb, failIfThrottled, signal, timeoutMs = REQUEST_TIMEOUT_MS } = exchange;
    const send = (): Promise<T> => this.#send(exchange, read);
    return failIfThrottled || verb === "watch" ? send() : resendWhileThrottled(send, { signal, timeoutMs });
  }

  async #send<T>(exchange: Exchange, read: (body: AsyncIterable<Buffer>) => Promise<T>): Promise<T> {
    const { verb, as, cause, signal } = exchange;
    // A login may wait for a person, so the timeout starts after it.
    const login = await this.credentials.login();
    signal?.throwIfAborted();

    // AbortSignal.any would do, but leaks on Node 20 when one of the signals lives long.
    const request = new AbortController();
    const cancel = (): void => request.abort(signal?.reason);
    signal?.addEventListener("abort", cancel);
    const giveUp = (): void => request.abort(new ConnectionError("the server did not answer in time"));
    const deadline = setTimeout(giveUp, exchange.timeoutMs ?? REQUEST_TIMEOUT_MS);
    const record = (status: number): void =>
      this.#onRequest?.({ verb, resource: exchange.resourceName, status, as, cause });
    const explain = (error: unknown): unknown =>
      request.signal.aborted ? request.signal.reason : asConnectionError(error);

    try {
      const response = await this.#transport
        .send(login, {
          method: METHODS[verb],
          path: exchange.path + queryString(exchange.query),
          headers: this.#headersFor(exchange),
          body: exchange.body,
          onConnectionHealth: exchange.onConnectionHealth,
          signal: request.signal,
        })
        .catch((error: unknown) => {
          record(0);
          throw explain(error);
        });
      record(response.status);

      const body = withConnectionErrors(response.body, () => deadline.refresh(), explain);
      if (response.status >= 200 && response.status < 300) {
        // A healthy watch can be silent for minutes, so it has no timeout once it is open.
        if (verb === "watch") clearTimeout(deadline);
        return await read(body);
      }
      if (response.status === 401) this.credentials.forget();
      throw new ApiError(response.status, await readJson(body).catch(() => undefined), response.retryAfter);
    } finally {
      clearTimeout(deadline);
      signal?.removeEventListener("abort", cancel);
    }
  }

  #headersFor({ verb, as, metadataOnly, contentType }: Exchange): Record<string, string> {
    const partial = `as=PartialObjectMetadata${verb === "list" ? "List" : ""};g=meta.k8s.io;v=v1`;
    return {
      "user-agent": this.#userAgent,
      accept: metadataOnly ? `application/json;${partial},application/json` : "application/json",
      ...(contentType && { "content-type": contentType }),
      ...(as !== undefined && { "impersonate-user": as }),
    };
  }
}

function exchangeFor(verb: Verb, call: ResourceLocation & CallOptions): Exchange {
  const { query, as, cause, metadataOnly, timeoutMs, failIfThrottled, signal } = call;
  const options = { query, as, cause, metadataOnly, timeoutMs, failIfThrottled, signal };
  return {
    ...options,
    verb,
    path: pathOf(call),
    resourceName: resourceName(call.resource, call.subresource),
  };
}

function queryString(query: CallOptions["query"] = {}): string {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value) parameters.set(name, value);
  return parameters.size > 0 ? `?${parameters}` : "";
}

/**
 * Converts errors of the connection with `explain`. An error that the consumer throws passes through
 * unchanged.
 */
async function* withConnectionErrors(
  body: AsyncIterable<Buffer>,
  onChunk: () => void,
  explain: (error: unknown) => unknown,
): AsyncIterable<Buffer> {
  try {
    for await (const chunk of body) {
      onChunk();
      yield chunk;
    }
  } catch (error) {
    throw explain(error);
  }
}

function asConnectionError(error: unknown): ConnectionError {
  return error instanceof ConnectionError ? error : new ConnectionError(messageOf(error), { cause: error });
}

async function readJson(body: AsyncIterable<Buffer>): Promise<unknown> {
  return parseJson(await readAll(body));
}

function expected<Schema extends v.GenericSchema>(schema: Schema, json: unknown): v.InferOutput<Schema> {
  const result = v.safeParse(schema, json);
  if (!result.success) throw new ConnectionError("the server's answer is not what a Kubernetes API sends");
  return result.output;
}

function objectOf(schema: typeof Named | typeof Versioned, json: unknown): KubeObject {
  expected(schema, json);
  return json as KubeObject;
}
