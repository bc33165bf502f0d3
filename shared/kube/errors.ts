import * as v from "valibot";
import { truncate } from "../util/text";

/** The kubeconfig, or the login that it describes, does not work. Retrying will not help. */
export class CredentialsError extends Error {}

/** No answer came, so a write may or may not have happened. */
export class ConnectionError extends Error {}

/** Discovery does not list the kind. */
export class UnknownKindError extends Error {}

/** A name that cannot be part of a request's path. */
export class InvalidNameError extends Error {}

const Status = v.object({
  code: v.optional(v.number()),
  reason: v.optional(v.string(), ""),
  message: v.optional(v.string(), ""),
  details: v.optional(
    v.object({
      retryAfterSeconds: v.optional(v.number()),
      causes: v.optional(v.array(v.object({ reason: v.optional(v.string(), "") }))),
    }),
  ),
});

const MAX_RETRY_AFTER_SECONDS = 300;

/** The API server, or a proxy before it, answered with an error status. */
export class ApiError extends Error {
  readonly status: number;
  /** The server's own code, such as `AlreadyExists`. */
  readonly reason: string;
  /** Finer codes, such as `NamespaceTerminating` or `DisruptionBudget`. */
  readonly causes: readonly string[];
  readonly retryAfterMs: number | undefined;

  /** `body` is a Status if the API server answered, and anything at all if a proxy did. */
  constructor(httpStatus: number, body: unknown, retryAfterHeader?: string) {
    const parsed = v.safeParse(Status, body);
    const status = parsed.success ? parsed.output : undefined;
    super(status?.message || `the server answered ${httpStatus}`);
    this.status = status?.code || httpStatus;
    this.reason = status?.reason ?? "";
    this.causes = status?.details?.causes?.map((cause) => cause.reason) ?? [];
    const seconds = Number(retryAfterHeader ?? status?.details?.retryAfterSeconds);
    this.retryAfterMs = seconds > 0 ? Math.min(seconds, MAX_RETRY_AFTER_SECONDS) * 1000 : undefined;
  }

  /** The rule that RBAC lacks, as `delete on persistentvolumes`. Undefined if something else refused. */
  get missingRule(): string | undefined {
    const denial = /cannot (\w+) resource "([^"]+)" in API group "([^"]*)"(?: in the namespace "([^"]+)")?/;
    const [, verb, resource = "", group, namespace] = denial.exec(truncate(this.message, 2000)) ?? [];
    if (this.status !== 403 || !verb) return undefined;
    const [plural, ...subresource] = resource.split("/");
    const name = [group ? `${plural}.${group}` : plural, ...subresource].join("/");
    return `${verb} on ${name}${namespace ? ` in ${namespace}` : ""}`;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

export function retryAfterMs(error: unknown): number {
  return (error instanceof ApiError && error.retryAfterMs) || 0;
}
