import { type Json, type JsonObject, member, parseJson, setMember } from "../../../../util/interpreter/json";
import { CAUSE_HEADER } from "../../events/event";
import type { IncomingRequest } from "../../interfaces/http-server";

export const FORM = "application/x-www-form-urlencoded";
/** Go keeps the first two out of a request's headers. */
const LEFT_OUT = new Set(["host", "transfer-encoding", CAUSE_HEADER]);

/** Builds the payload that Argo Events gives. Throws an `EventFault` if the body is neither a form nor JSON. */
export function webhookPayload({ method, query, rawHeaders }: IncomingRequest, body: Buffer): JsonObject {
  const header = headersOf(rawHeaders);
  if (method === "GET") return { header, body: grouped(new URLSearchParams(query)) };
  const text = body.toString().replace(/^\uFEFF/, "");
  const isForm = String(member(header, "Content-Type")) === FORM;
  return { header, body: isForm ? grouped(new URLSearchParams(text)) : parseJson(text) };
}

/** Masks `Authorization`, and `secretHeader`, which is in lower case. */
export function headersOf(raw: readonly string[], secretHeader?: string): JsonObject {
  const pairs: [string, string][] = [];
  for (let index = 0; index < raw.length; index += 2) {
    const name = raw[index]?.toLowerCase() ?? "";
    const value =
      name === "authorization" || name === secretHeader
        ? "*** Masked Auth Secret ***"
        : (raw[index + 1] ?? "");
    if (!LEFT_OUT.has(name)) pairs.push([canonical(name), value]);
  }
  return grouped(pairs);
}

/** Go spells names as `X-Github-Event`. */
function canonical(name: string): string {
  let spelled = "";
  for (let start = 0; start < name.length; ) {
    const end = name.indexOf("-", start) + 1 || name.length;
    spelled += name.charAt(start).toUpperCase() + name.slice(start + 1, end);
    start = end;
  }
  return spelled;
}

function grouped(pairs: Iterable<[string, string]>): JsonObject {
  const groups: JsonObject = {};
  for (const [name, value] of pairs) {
    const values = member(groups, name) as Json[] | undefined;
    if (values) values.push(value);
    else setMember(groups, name, [value]);
  }
  return groups;
}
