import { spellResource } from "../../kube/objects";
import { truncate } from "../../util/text";
import { isRecord } from "../../util/values";
import { parseJson } from "./json-records";

/** One stage of one request, whichever log it came from. */
export interface AuditEntry {
  /** The same for each stage of a request. */
  id: string | undefined;
  /** When it was logged, in milliseconds. Undefined if the time is missing or not in ISO 8601. */
  at: number | undefined;
  /** `received` lacks the status, the impersonated user and a new object's name. Only long requests have `started`. */
  stage: "received" | "started" | "complete";
  user: string;
  as?: string;
  userAgent: string;
  verb: string;
  /** `configmaps`, `deployments.apps/status`, or a path such as `/healthz`. */
  resource: string;
  namespace?: string;
  name?: string;
  failed: boolean;
  /** The version that a successful update was based on. */
  basedOn?: string;
}

/** Where CloudWatch, Azure Monitor and log shippers put the event, often as JSON within a string. */
const ENVELOPES = ["message", "@message", "value", "properties", "log", "log_s"];
/** The columns of a CSV export that are read. A line that has one of `identifying` is the header. */
export const COLUMNS = {
  identifying: ["message", "log_s", "AuditId", "Verb", "protoPayload.methodName"],
  others: [
    ...["Stage", "RequestUri", "User", "UserAgent", "ObjectRef", "ResponseStatus"],
    ...["RequestReceivedTime", "StageReceivedTime", "TimeGenerated", "timestamp", "insertId", "operation.id"],
    ...["serviceName", "resourceName", "status.code"].map((name) => `protoPayload.${name}`),
    "protoPayload.authenticationInfo.principalEmail",
    "protoPayload.requestMetadata.callerSuppliedUserAgent",
  ],
};
const STAGES = new Map<unknown, AuditEntry["stage"]>([
  ["RequestReceived", "received"],
  ["ResponseStarted", "started"],
]);
const MAX_ENVELOPE_DEPTH = 3;
const MAX_TEXT_LENGTH = 1000;

/** Undefined for a record that is no Kubernetes audit event. */
export function parseAuditEntry(record: unknown, depth = 0): AuditEntry | undefined {
  const json = parseIfJson(record);
  if (!isRecord(json)) return undefined;
  const entry = fromEvent(json) ?? fromAzureRow(json) ?? fromGoogleEntry(json);
  if (entry || depth === MAX_ENVELOPE_DEPTH) return entry;
  for (const envelope of ENVELOPES) {
    const inner = parseAuditEntry(json[envelope], depth + 1);
    if (inner) return inner;
  }
  return undefined;
}

/** Whether a record that could not be parsed looks like an audit event. Log services cut long events short. */
export function isBrokenEvent(record: unknown, depth = 0): boolean {
  if (typeof record === "string") return record.trimStart().startsWith("{") && record.includes('"auditID"');
  if (!isRecord(record)) return false;
  if (record.auditID || record.AuditId) return true;
  return (
    depth < MAX_ENVELOPE_DEPTH && ENVELOPES.some((envelope) => isBrokenEvent(record[envelope], depth + 1))
  );
}

/** An `audit.k8s.io` Event. Every field is optional here, since people trim logs with jq. */
function fromEvent(event: Record<string, unknown>): AuditEntry | undefined {
  const verb = textAt(event, "verb")?.toLowerCase();
  if (!verb || !(event.auditID || event.stage || event.requestURI || event.objectRef)) return undefined;
  const ref = (name: string): string | undefined => textAt(event.objectRef, name);
  const [path = "", query = ""] = (textAt(event, "requestURI") ?? "").split("?");
  const status = Number(valueAt(event.responseStatus, "code"));
  const id = textAt(event, "auditID");
  const received = timeOf(event.requestReceivedTimestamp);
  const plural = ref("resource");
  const isStored = verb === "update" && status === 200 && !query.includes("dryRun=");
  return {
    // A client may choose its own id, and use it again.
    id: id && `${id} ${received}`,
    // A watch that ends in this log may have been received long before the log began.
    at: timeOf(event.stageTimestamp) ?? received,
    stage: STAGES.get(event.stage) ?? "complete",
    user: nameOf(event.user) ?? "",
    as: nameOf(event.impersonatedUser),
    userAgent: textAt(event, "userAgent") ?? "",
    verb,
    resource: plural ? spellResource(plural, ref("apiGroup"), ref("subresource")) : path,
    namespace: plural === "namespaces" ? undefined : ref("namespace"),
    name: ref("name"),
    failed: status >= 400,
    // Version 0 asks for an update with no precondition.
    basedOn: isStored && ref("resourceVersion") !== "0" ? ref("resourceVersion") : undefined,
  };
}

/** A row of the tables AKSAudit and AKSAuditAdmin. */
function fromAzureRow(row: Record<string, unknown>): AuditEntry | undefined {
  if (row.Verb === undefined) return undefined;
  return fromEvent({
    auditID: row.AuditId,
    stage: row.Stage,
    verb: row.Verb,
    requestURI: row.RequestUri,
    user: parseIfJson(row.User),
    userAgent: row.UserAgent,
    objectRef: parseIfJson(row.ObjectRef),
    responseStatus: parseIfJson(row.ResponseStatus),
    requestReceivedTimestamp: row.RequestReceivedTime,
    stageTimestamp: row.StageReceivedTime || row.RequestReceivedTime || row.TimeGenerated,
  });
}

/** A Cloud Audit Logs entry, as JSON or as a row with dotted column names. */
function fromGoogleEntry(entry: Record<string, unknown>): AuditEntry | undefined {
  if (entry.protoPayload === undefined && entry["protoPayload.methodName"] === undefined) return undefined;
  const field = (path: string): unknown => entry[path] ?? path.split(".").reduce<unknown>(valueAt, entry);
  const text = (path: string): string | undefined => textOf(field(path));
  const method = text("protoPayload.methodName") ?? "";
  if ((text("protoPayload.serviceName") ?? (method.startsWith("io.k8s.") && "k8s.io")) !== "k8s.io") {
    return undefined;
  }
  return {
    id: text("operation.id") ?? text("insertId"),
    at: timeOf(entry.timestamp),
    stage: "complete",
    user: text("protoPayload.authenticationInfo.principalEmail") ?? "",
    userAgent: text("protoPayload.requestMetadata.callerSuppliedUserAgent") ?? "",
    verb: method.slice(method.lastIndexOf(".") + 1),
    ...googleResource(text("protoPayload.resourceName") ?? ""),
    // This is a gRPC code, which is 0 for a success.
    failed: Number(field("protoPayload.status.code")) > 0,
  };
}

/** Reads `core/v1/namespaces/shop/pods/web/status`. */
function googleResource(path: string): Pick<AuditEntry, "resource" | "namespace" | "name"> {
  const [group, version = "", ...rest] = path.split("/");
  if (!/^v\d/.test(version) || rest.length === 0) return { resource: `/${path.replace(/^\//, "")}` };
  const isNamespaced =
    rest[0] === "namespaces" && rest.length > 2 && !/^(status|finalize)$/.test(rest[2] ?? "");
  const [plural = "", name, subresource] = isNamespaced ? rest.slice(2) : rest;
  return {
    resource: spellResource(plural, group === "core" ? undefined : group, subresource),
    namespace: isNamespaced && plural !== "namespaces" ? rest[1] : undefined,
    name,
  };
}

/** Takes only ISO 8601, because 01/02 could be in January or February. A time with no zone is in UTC. */
function timeOf(value: unknown): number | undefined {
  const iso = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d(?:\.\d+)?) ?(?:Z|UTC|([+-]\d\d):?(\d\d))?$/;
  const [, date, time, hours = "+00", minutes = "00"] = iso.exec(textOf(value) ?? "") ?? [];
  return (date && Date.parse(`${date}T${time}${hours}:${minutes}`)) || undefined;
}

/** The user may have been flattened to a string, as by `jq '{user: .user.username}'`. */
function nameOf(user: unknown): string | undefined {
  return textOf(user) ?? textAt(user, "username");
}

function parseIfJson(value: unknown): unknown {
  return typeof value === "string" && value.trimStart().startsWith("{") ? parseJson(value) : value;
}

function valueAt(parent: unknown, name: string): unknown {
  return isRecord(parent) ? parent[name] : undefined;
}

function textAt(parent: unknown, name: string): string | undefined {
  return textOf(valueAt(parent, name));
}

function textOf(value: unknown): string | undefined {
  return typeof value === "string" && value !== "" ? truncate(value, MAX_TEXT_LENGTH) : undefined;
}
