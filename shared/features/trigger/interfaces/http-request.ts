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
}
