import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import * as v from "valibot";
import { EVENT_SOURCE } from "../../../shared/features/trigger/spec/kinds";
import { type ObjectRef, qualifiedName } from "../../../shared/kube/objects";
import { MIB } from "../../../shared/util/interpreter/limits";
import { MultiMap } from "../../../shared/util/multimap";
import type { Engine } from "../../engine/engine";
import type { ListenAddress } from "../../engine/flags";
import type { LedgerSection } from "../../engine/ledger/section";

export interface WebhookEndpoints {
  has(path: string, method?: string): boolean;
  serve(path: string, request: IncomingMessage, response: ServerResponse): void;
}

export const SERVER_OPTIONS = {
  requestTimeout: 30_000,
  headersTimeout: 10_000,
  connectionsCheckingInterval: 5000,
};
const MAX_CONNECTIONS = 512;
const MAX_BODY_BYTES = 32 * MIB;

export function reply(response: ServerResponse, status: number, text: string): void {
  response
    .writeHead(status, {
      "content-type": "text/plain; charset=utf-8",
      "x-content-type-options": "nosniff",
      "content-length": Buffer.byteLength(text),
    })
    .end(text);
}

export function pathOf({ url = "" }: IncomingMessage): string {
  return url.split("?", 1)[0] ?? "";
}

/** The agent's webhook ports: one that all EventSources share, and one of its own for each port that they declare. */
export class WebhookPorts {
  readonly #address: ListenAddress;
  /**
   * By `NAMESPACE/EVENTSOURCE/DECLARED-PORT`. A port is kept across restarts, so that a Service which
   * still points at it can never deliver to another EventSource.
   */
  readonly #assigned: LedgerSection<number>;
  readonly #servers = new Set<Server>();
  readonly #bySource = new MultiMap<WebhookEndpoints>();
  #shared: Promise<number | undefined> | undefined;
  #bodyBytes = 0;

  constructor(engine: Engine, address: ListenAddress) {
    this.#address = address;
    this.#assigned = engine.ledger.section("ports", v.number());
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
    const isTaken = (port: number): boolean =>
      this.#assigned.keys().some((other) => other !== key && this.#assigned.get(other) === port);

    for (const wanted of [this.#assigned.get(key) ?? declared, 0, 0, 0]) {
      const port = isTaken(wanted) ? undefined : await this.#listen(server, wanted);
      if (port !== undefined && !isTaken(port)) {
        this.#assigned.set(key, port);
        return port;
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

  /** Counts the bodies that are being read. Returns false while they take too much memory. */
  countBody(bytes: number): boolean {
    this.#bodyBytes += bytes;
    return this.#bodyBytes <= MAX_BODY_BYTES;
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
    const endpoints = all.find((one) => one.has(path, request.method)) ?? all.find((one) => one.has(path));
    if (endpoints) endpoints.serve(path, request, response);
    else if (pathOf(request) === "/health") reply(response, 200, "OK");
    else reply(response, 404, "no such endpoint");
  }
}

function portOf(server: Server): number {
  return (server.address() as AddressInfo).port;
}
