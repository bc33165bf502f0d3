import type { Json } from "../../../util/interpreter/json";
import { VERSION } from "../../../util/version";
import type { KeyRef } from "../fields/references";
import type { TlsSpec } from "../fields/tls";

/** A request that a trigger sends. Credentials are references, which the agent reads only when it sends. */
export interface HttpRequest {
  url: URL;
  method: string;
  timeoutMs: number;
  /** The names are in lower case. */
  headers: Map<string, string>;
  secureHeaders: { name: string; from: KeyRef }[];
  basicAuth: { username: KeyRef | undefined; password: KeyRef | undefined } | undefined;
  tls: TlsSpec;
  body: string | undefined;
  /** Whether the response's body is read. It never is for a URL that an event can choose. */
  readsJson?: boolean;
}

export interface HttpResponse {
  status: number;
  retryAfterSeconds: number | undefined;
  /** Undefined unless the request asked for it, and the body is JSON. */
  json: Json | undefined;
}

/** Some APIs, such as GitHub's, refuse a request without one. */
export const USER_AGENT = `undrift/${VERSION}`;

const API_TIMEOUT_MS = 15_000;

/** A request to an API that takes and gives JSON. The names of the headers are in lower case. */
export function apiRequest(
  method: string,
  url: URL,
  headers: Record<string, string>,
  body?: string,
): HttpRequest {
  const all = { "user-agent": USER_AGENT, "content-type": "application/json; charset=utf-8", ...headers };
  return {
    url,
    method,
    body,
    headers: new Map(Object.entries(all)),
    timeoutMs: API_TIMEOUT_MS,
    secureHeaders: [],
    basicAuth: undefined,
    tls: { ca: undefined, cert: undefined, key: undefined, verify: true },
    readsJson: true,
  };
}
