import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import * as v from "valibot";
import type { HttpEndpoint } from "../../../shared/features/trigger/interfaces/http-server";
import { EVENT_SOURCE } from "../../../shared/features/trigger/spec/kinds";
import { type ObjectRef, qualifiedName } from "../../../shared/kube/objects";
import { MIB } from "../../../shared/util/interpreter/limits";
import { MultiMap } from "../../../shared/util/multimap";
import type { Engine } from "../../engine/engine";
import type { ListenAddress } from "../../engine/flags";
import type { LedgerSection } from "../../engine/ledger/section";
import { FairPool } from "../shares/fair-pool";
import { namespaceOfKey } from "../shares/shares";
import { findEndpoint } from "./routing";

export interface WebhookEndpoints {
  readonly endpoints: readonly HttpEndpoint[];
  /** `hasRoom` is false if the namespace has more requests under way than its share. */
  serve(endpoint: HttpEndpoint, request: IncomingMessage, response: ServerResponse, hasRoom: boolean): void;
}

export const SERVER_OPTIONS = {
  requestTimeout: 30_000,
  headersTimeout: 10_000,
  connectionsCheckingInterval: 5000,
};
const MAX_CONNECTIONS = 512;
const MAX_BODY_BYTES = 48 * MIB;
const MAX_PORTS_PER_NAMESPACE = 500;

export function reply(response: ServerResponse, status: number, text: string): void {
  response
    .writeHead(status, {
      "content-type": "text/plain; charset=utf-8",
      "x-content-type-options": "nosniff",
      "content-length": Buffer.byteLength(text),
    })
    .end(text);
}

export function replyWithoutEndpoint(request: IncomingMessage, response: ServerResponse): void {
  if (pathOf(request) === "/health") reply(response, 200, "OK");
  else reply(response, 404, "no such endpoint");
}

export function pathOf({ url = "" }: IncomingMessage): string {
  return url.split("?", 1)[0] ?? "";
}

/** The agent's webhook ports: one that all EventSources share, and one of its own for each port that they declare. */
export class WebhookPorts {
  /** The bodies of the requests that have not been answered. */
  readonly bodies = new FairPool(MAX_BODY_BYTES);
  /** The requests on the shared port that have not been answered. Each holds one of its connections. */
  readonly #requests = new FairPool(MAX_CONNECTIONS);
  readonly #address: ListenAddress;
  /**
   * By `NAMESPACE/EVENTSOURCE/DECLARED-PORT`. A port is kept across restarts, so that a Service which
   * still points at it can never deliver to another EventSource.
   */
  readonly #assigned: LedgerSection<number>;
  readonly #servers = new Set<Server>();
  readonly #bySource = new MultiMap<WebhookEndpoints>();
  #shared: Promise<number | undefined> | undefined;

  constructor(engine: Engine, address: ListenAddress) {
    this.#address = address;
    this.#assigned = engine.ledger.section("ports", v.number(), namespaceOfKey);
    engine.stopping.addEventListener("abort", () => {
      for (const server of this.#servers) this.close(server);
    });
  }

  get openPorts(): number[] {
    return [...this.#servers].map(portOf);
  }

  get sourcesWithPorts(): ObjectRef[] {
    return this.#assigned
      .keys()
      .map((key) => key.split("/"))
      .map(([namespace, name = ""]) => ({ ...EVENT_SOURCE, namespace, name }));
  }

  /** Opens the shared port when the first webhook needs it. Undefined if it is taken. */
  sharedPort(): Promise<number | undefined> {
    this.#shared ??= this.#listen(
      createServer(SERVER_OPTIONS, (request, response) => this.#route(request, response)),
      this.#address.port,
    );
    return this.#shared;
  }

  /** Returns the function that takes the endpoints off the shared port again. */
  share(source: ObjectRef, endpoints: WebhookEndpoints): () => void {
    this.#bySource.add(qualifiedName(source), endpoints);
    return () => this.#bySource.delete(qualifiedName(source), endpoints);
  }

  /** Listens on the port that was assigned before, or else on the declared one, or else on any free one. */
  async open(source: ObjectRef, declared: number, server: Server): Promise<number> {
    const key = `${qualifiedName(source)}/${declared}`;
    const obstacle = this.#assigned.whyUnavailable(key);
    if (obstacle) throw new Error(obstacle.message.replace(/\.$/, ""));
    await this.sharedPort();
    const others = (): string[] => this.#assigned.keys().filter((other) => other !== key);
    const isTaken = (port: number): boolean => others().some((other) => this.#assigned.get(other) === port);
    const isOverLimit = (): boolean =>
      others().filter((other) => other.startsWith(`${source.namespace}/`)).length >= MAX_PORTS_PER_NAMESPACE;

    for (const wanted of [this.#assigned.get(key) ?? declared, 0, 0, 0]) {
      const port = isTaken(wanted) ? undefined : await this.#listen(server, wanted);
      try {
        if (isOverLimit())
          throw new Error(`the namespace has ${MAX_PORTS_PER_NAMESPACE} webhook ports already`);
        if (port !== undefined && !isTaken(port)) {
          this.#assigned.set(key, port);
          return port;
        }
      } catch (error) {
        this.close(server);
        throw error;
      }
      this.close(server);
    }
    throw new Error("no port can be opened on the host of --webhook-listen");
  }

  /** Requests under way are answered first. */
  close(server: Server): void {
    if (this.#servers.delete(server)) server.close();
  }

  /** Releases the ports of an EventSource, except those that it still declares. */
  release(source: ObjectRef, declared: readonly number[]): void {
    const prefix = `${qualifiedName(source)}/`;
    for (const key of this.#assigned.keys()) {
      if (key.startsWith(prefix) && !declared.includes(Number(key.slice(prefix.length))))
        this.#assigned.set(key, undefined);
    }
  }

  async #listen(server: Server, port: number): Promise<number | undefined> {
    try {
      server.maxConnections = MAX_CONNECTIONS;
      await once(server.listen(port, this.#address.host), "listening");
      // Failing to accept one connection must not end the agent.
      this.#servers.add(server.on("error", () => {}));
      return portOf(server);
    } catch {
      return undefined;
    }
  }

  #route(request: IncomingMessage, response: ServerResponse): void {
    const [, source = "", path = ""] = /^\/([^/]+\/[^/]+)(\/.*)$/.exec(pathOf(request)) ?? [];
    const all = [...this.#bySource.get(source)];
    const endpoint = findEndpoint(
      all.flatMap(({ endpoints }) => endpoints),
      path,
      request.method,
    );
    const server = endpoint && all.find(({ endpoints }) => endpoints.includes(endpoint));
    if (server) server.serve(endpoint, request, response, this.#admit(source, response));
    else replyWithoutEndpoint(request, response);
  }

  #admit(source: string, response: ServerResponse): boolean {
    const namespace = namespaceOfKey(source);
    if (!this.#requests.take(namespace, 1)) return false;
    response.once("close", () => this.#requests.giveBack(namespace, 1));
    return true;
  }
}

function portOf(server: Server): number {
  return (server.address() as AddressInfo).port;
}
