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
      causes: v.optional(
        v.array(v.object({ reason: v.optional(v.string(), ""), message: v.optional(v.string(), "") })),
      ),
    }),
  ),
});

const MAX_RETRY_AFTER_SECONDS = 300;
const MAX_PARSED_LENGTH = 2000;
const DENIAL =
  /cannot (?<verb>\w+) resource "(?<resource>[^"]+)" in API group "(?<group>[^"]*)"(?: in the namespace "(?<namespace>[^"]+)"| at the cluster scope)?(?:: (?<reason>.+))?/s;
const ADMISSION = /^admission webhook "|ValidatingAdmissionPolicy '/;

/** The API server, or a proxy before it, answered with an error status. */
export class ApiError extends Error {
  readonly status: number;
  /** The server's own code, such as `AlreadyExists`. */
  readonly reason: string;
  /** Finer codes, such as `NamespaceTerminating` or `DisruptionBudget`. */
  readonly causes: readonly string[];
  /** What the server says of the disruption budget that refuses an eviction. It names the budget. */
  readonly budget: string | undefined;
  readonly retryAfterMs: number | undefined;
  /** An admission webhook or policy refused. These choose their own status, so it says little. */
  readonly isFromAdmission: boolean;

  /** `body` is a Status if the API server answered, and anything at all if a proxy did. */
  constructor(httpStatus: number, body: unknown, retryAfterHeader?: string) {
    const parsed = v.safeParse(Status, body);
    const status = parsed.success ? parsed.output : undefined;
    super(status?.message || `the server answered ${httpStatus}`);
    this.status = status?.code || httpStatus;
    this.reason = status?.reason ?? "";
    this.causes = status?.details?.causes?.map((cause) => cause.reason) ?? [];
    this.budget = status?.details?.causes?.find(({ reason }) => reason === "DisruptionBudget")?.message;
    const seconds = Number(retryAfterHeader ?? status?.details?.retryAfterSeconds);
    this.retryAfterMs = seconds > 0 ? Math.min(seconds, MAX_RETRY_AFTER_SECONDS) * 1000 : undefined;
    this.isFromAdmission = ADMISSION.test(this.message);
  }

  /** The object failed the server's own validation or is too large, so the same write will always be refused. */
  get isInvalid(): boolean {
    // A JSON patch whose `test` fails is a 422 too, but names no field.
    const namesField = this.causes.some((cause) => cause.startsWith("FieldValue"));
    return !this.isFromAdmission && (this.status === 413 || (this.status === 422 && namesField));
  }

  /** Whether an authorizer refused the request: RBAC, or another such as that of GKE Autopilot. */
  get isDenied(): boolean {
    return this.#denial() !== undefined;
  }

  /**
   * The rule that RBAC lacks, as `delete on persistentvolumes`. Undefined if something else refused, or if
   * another authorizer gave a reason. Show the server's message then.
   */
  get missingRule(): string | undefined {
    const { verb, resource = "", group, namespace, reason } = this.#denial() ?? {};
    // RBAC itself gives a reason only for a binding whose role is missing.
    if (!verb || (reason && !reason.startsWith("RBAC: "))) return undefined;
    const [plural, ...subresource] = resource.split("/");
    const name = [group ? `${plural}.${group}` : plural, ...subresource].join("/");
    return `${verb} on ${name}${namespace ? ` in ${namespace}` : ""}`;
  }

  #denial(): Record<string, string | undefined> | undefined {
    if (this.status !== 403 || this.isFromAdmission) return undefined;
    return DENIAL.exec(truncate(this.message, MAX_PARSED_LENGTH))?.groups;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

export function retryAfterMs(error: unknown): number {
  return (error instanceof ApiError && error.retryAfterMs) || 0;
}
