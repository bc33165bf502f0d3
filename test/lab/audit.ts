import { randomUUID } from "node:crypto";
import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { qualifiedName } from "../../shared/kube/objects";
import type { Kube } from "./kube";
import { fits } from "./targets";
import { eventually, until } from "./wait";

export interface AuditedRequest {
  /** Who authenticated. */
  user: string;
  /** Whom that user impersonated, if anyone. */
  as?: string;
  verb: string;
  /** The plural, with any subresource: `secrets`, `pods/eviction`. Absent for discovery and the like. */
  resource?: string;
  group?: string;
  namespace?: string;
  name?: string;
  code?: number;
  uri: string;
  userAgent?: string;
  at: string;
  /** `patch secrets shop/tls`, for brief assertions. */
  summary: string;
}

export const WRITE_VERBS = ["create", "update", "patch", "delete", "deletecollection"];

/** How long a request that the log shows as received is given to show its outcome. */
const OUTCOME_TIMEOUT_MS = 10_000;

/** The API server's audit log: the witness for "no request" and "no write". */
export class Audit {
  readonly #kube: Kube;
  /** By audit id, in the order received. */
  readonly #requests = new Map<string, AuditedRequest>();
  #offset = 0;

  constructor(
    readonly path: string,
    kube: Kube,
  ) {
    this.#kube = kube;
  }

  /**
   * Marks this moment. The mark lists what a user, an agent or an identity has sent since:
   * `await mark.writes(agent)`, `await mark.requests(agent, { verb: "list", resource: "secrets" })`.
   */
  async mark() {
    const start = await this.#flush();
    const requests = async (who, pattern = {}) => {
      const sent = await this.#since(start, who.user ?? who);
      return sent.filter((request) => fits(request, pattern));
    };
    const writes = async (who, pattern = {}) =>
      (await requests(who, pattern)).filter(({ verb }) => WRITE_VERBS.includes(verb));
    return { requests, writes };
  }

  /** The writes that someone sends while the test looks on for a while. */
  async writesDuring(who, ms = 3000) {
    const mark = await this.mark();
    await sleep(ms);
    return mark.writes(who);
  }

  /** Waits until someone has sent no write for a while, and gives a mark of that moment. */
  async quiet(who, { during = 2000, timeout = 60_000 } = {}) {
    const assertQuiet = async () => {
      const writes = await this.writesDuring(who, during);
      if (writes.length > 0) throw new Error(`The writes go on: ${writes.map((w) => w.summary).join(", ")}`);
    };
    await eventually(assertQuiet, { timeout });
    return this.mark();
  }

  async #since(start: number, user: string) {
    const end = await this.#flush();
    // The code, the impersonated user and a created object's name are logged only with the outcome.
    const isAwaited = ({ code, at }) => !code && Date.now() - Date.parse(at) < OUTCOME_TIMEOUT_MS;
    return until(() => {
      this.#read();
      const requests = [...this.#requests.values()].slice(start, end).filter((sent) => sent.user === user);
      return !requests.some(isAwaited) && requests;
    });
  }

  /** A request is logged before it is served, so whatever came before a marker request is in the file. */
  async #flush() {
    const uri = `/version?marker=${randomUUID()}`;
    await this.#kube.request("GET", uri);
    return until(() => {
      this.#read();
      return [...this.#requests.values()].findLastIndex((request) => request.uri === uri) + 1;
    });
  }

  #read() {
    const file = openSync(this.path, "r");
    const fresh = Buffer.alloc(fstatSync(file).size - this.#offset);
    readSync(file, fresh, { position: this.#offset });
    closeSync(file);
    const whole = fresh.subarray(0, fresh.lastIndexOf("\n") + 1);
    this.#offset += whole.length;
    for (const line of whole.toString().split("\n").filter(Boolean)) {
      const event = JSON.parse(line);
      this.#requests.set(event.auditID, requestOf(event));
    }
  }
}

function requestOf(event): AuditedRequest {
  const { verb, requestURI: uri } = event;
  const { resource: plural, subresource, apiGroup = "", namespace, name } = event.objectRef ?? {};
  const resource = subresource ? `${plural}/${subresource}` : plural;
  const object = name
    ? qualifiedName({ namespace: plural === "namespaces" ? "" : namespace, name })
    : namespace;
  return {
    user: event.user.username,
    as: event.impersonatedUser?.username,
    verb,
    resource,
    group: apiGroup,
    namespace,
    name,
    code: event.responseStatus?.code,
    uri,
    userAgent: event.userAgent,
    at: event.requestReceivedTimestamp,
    summary: [verb, resource ?? uri, object].filter(Boolean).join(" "),
  };
}
