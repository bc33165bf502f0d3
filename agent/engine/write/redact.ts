import type { ObjectRef } from "../../../shared/kube/objects";
import { withoutHashes } from "../../../shared/util/hashes";
import { truncate } from "../../../shared/util/text";
import { isRecord } from "../../../shared/util/values";

const MAX_MESSAGE_LENGTH = 2000;
/** Shorter values are ignored, because they could occur in any sentence. */
const MIN_VALUE_LENGTH = 4;
/** A long value may be quoted in part. */
const QUOTED_PREFIX = 24;
/** Matches a Go map, a JSON data field or base64. This catches values that the agent does not have. */
const LOOKS_LIKE_DATA =
  /map\[|\\?"(data|binaryData|stringData)\\?":|[A-Za-z0-9+/]{6,}==?(?![\w=])|[A-Za-z0-9+/]{40}/;
const REFUSER = /admission webhook "[\w.-]+"|ValidatingAdmissionPolicy '[\w.-]+'/;

/**
 * An admission policy or a failed patch can quote a Secret or a ConfigMap, and errors reach logs and
 * findings. Such a message is replaced entirely, because the gaps in a partly redacted one would reveal the
 * value.
 */
export function withoutData(message: string, target: ObjectRef, objects: readonly unknown[]): string {
  if (target.kind !== "Secret" && target.kind !== "ConfigMap") return withoutHashes(message);
  // A name that ends in a commit hash looks like data, and callers need this exact message to detect a
  // missing object.
  if (message === `${target.kind.toLowerCase()}s "${target.name}" not found`) return message;
  const shown = truncate(message, MAX_MESSAGE_LENGTH);
  const freeText = shown.replace(/^\w+ "[^"]*" is (forbidden|invalid): /, "");
  // A quota's message has only counts, but its `secrets=1` would match as base64.
  if (freeText.startsWith("exceeded quota: ")) return shown;
  if (!LOOKS_LIKE_DATA.test(freeText) && !valuesOf(objects).some((value) => freeText.includes(value)))
    return shown;
  const refuser = REFUSER.exec(freeText)?.[0] ?? "the API server";
  return `${refuser} refused it, in words that may quote its data; a server-side dry run shows them`;
}

function valuesOf(objects: readonly unknown[]): string[] {
  return objects
    .flatMap((object) => (isRecord(object) ? [object.data, object.stringData, object.binaryData] : []))
    .flatMap((data) => (isRecord(data) ? Object.values(data) : []))
    .filter((value) => typeof value === "string")
    .flatMap((value) => [value, Buffer.from(value, "base64").toString()])
    .map((text) => text.trim().slice(0, QUOTED_PREFIX))
    .flatMap((text) => [text, JSON.stringify(text).slice(1, -1)])
    .filter((text) => text.length >= MIN_VALUE_LENGTH);
}
