import type { Regex } from "../language/regex";

export interface IncomingRequest {
  method: string | undefined;
  /** Empty, or the part of the URL that starts with `?`. */
  query: string;
  /** Names and values in turn, as they were sent. */
  rawHeaders: readonly string[];
  /** `name` is in lower case. */
  header(name: string): string | undefined;
  /** Rejects with an `EvaluationError` if the body is too large, with a `NoRoomError`, or because the sender left. */
  readBody(maxBytes: number): Promise<Buffer>;
}

/** The requests under way in the namespace have used up its share of the memory or the connections. */
export class NoRoomError extends Error {}

export type HttpReply = [status: number, text: string];

export interface HttpEndpoint {
  path: string;
  /** Matches the decoded paths that it serves, if `path` has variables. */
  pattern?: Regex;
  method: string;
  /** It must not reject. It is also called for a method that no endpoint on the path has. */
  handle(request: IncomingRequest): Promise<HttpReply>;
}

/** Both parts are in PEM. */
export interface ServerCertificate {
  cert: string;
  key: string;
}

/** A port of an EventSource's own. Without TLS, its endpoints are also served on the agent's shared port. */
export interface HttpServer {
  /** Undefined until the server listens. */
  readonly port: number | undefined;
  /** With `tls`, the server speaks HTTPS, and calls `latest` on each connection to find a renewed certificate. */
  listen(tls?: {
    initial: ServerCertificate;
    latest(): Promise<ServerCertificate | undefined>;
  }): Promise<void>;
  /** The port of `--webhook-listen`. Undefined if another program has it. */
  sharedPort(): Promise<number | undefined>;
  isValidCertificate(certificate: ServerCertificate): boolean;
  /** It may be called before `listen` has resolved. */
  close(): void;
}
