import { once } from "node:events";
import { WebSocketServer } from "ws";
import { AgentStatus } from "../../../shared/protocol/status";

export const NOW = "2026-01-01T12:00:00.000Z";
const EARLIER = "2026-01-01T11:55:00.000Z";

/** `ref("Secret shop/db")` */
export function ref(text) {
  const [kind, qualified] = text.split(" ");
  const [name, namespace] = qualified.split("/").reverse();
  return {
    apiVersion: kind === "Deployment" ? "apps/v1" : "v1",
    kind,
    ...(namespace && { namespace }),
    name,
  };
}

export function finding(object, fields = {}) {
  return {
    id: `${fields.feature ?? "reflect"}:${object}`,
    object: ref(object),
    feature: "reflect",
    state: "in-sync",
    reason: "MirrorsCurrent",
    summary: "3 mirrors in sync",
    message: "All 3 mirrors are in sync.",
    since: EARLIER,
    related: [],
    watchers: ["secrets"],
    ...fields,
  };
}

export function watcher(resource, fields = {}) {
  const counts = { objects: 4, lists: 1, reconnects: 0, recentReconnects: [] };
  return { id: resource, resource, state: "live", since: EARLIER, ...counts, ...fields };
}

export function snapshot({ agent = {}, rates = {}, ...fields } = {}) {
  return {
    v: 1,
    seq: 0,
    at: NOW,
    typedFields: true,
    type: "snapshot",
    agent: {
      version: "1.2.3",
      namespace: "undrift-system",
      startedAt: EARLIER,
      features: ["reflect", "reload", "rollout", "trigger"],
      dryRun: false,
      paused: false,
      loaded: true,
      ...agent,
    },
    findings: [],
    watchers: [watcher("secrets")],
    rates: { windowSeconds: 60, requests: [], causes: [], observedWrites: [], ...rates },
    resyncs: [],
    ...fields,
  };
}

export function viewOf({ live = true, ...fields } = {}) {
  return { place: "prod", status: new AgentStatus(snapshot(fields)), live, ageMs: live ? 0 : 45_000 };
}

export function connectionOf(fields = {}) {
  const view = viewOf(fields);
  const health = view.live
    ? { state: "live" }
    : { state: "retrying", problem: "The agent stopped answering." };
  return { context: "prod", health, view };
}

/** A stream server that says what a test tells it to, even what a real agent never would. */
export class ScriptedAgent {
  readonly requests = [];
  readonly #server = new WebSocketServer({ host: "127.0.0.1", port: 0 });

  /** `greeting` gives the messages for the first connection, the second, and so on. */
  async start(greeting) {
    this.#server.on("connection", (socket, request) => {
      this.requests.push(request);
      for (const message of greeting(this.requests.length)) socket.send(encode(message));
    });
    await once(this.#server, "listening");
    return this;
  }

  get address() {
    return `ws://127.0.0.1:${this.#server.address().port}`;
  }

  get connections() {
    return this.#server.clients.size;
  }

  hangUp() {
    for (const socket of this.#server.clients) socket.terminate();
  }

  stop() {
    this.hangUp();
    this.#server.close();
  }
}

function encode(message) {
  return typeof message === "string"
    ? message
    : JSON.stringify({ v: 1, at: NOW, typedFields: true, ...message });
}
