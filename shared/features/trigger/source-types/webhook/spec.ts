import type { JsonObject } from "../../../../util/interpreter/json";
import { formatSize, MAX_DOCUMENT_BYTES, MIB } from "../../../../util/interpreter/limits";
import { readFilterExpression } from "../../fields/filter-expression";
import { type KeyRef, readKeyRef } from "../../fields/references";
import type { SpecField } from "../../fields/spec-field";
import type { IncomingRequest } from "../../interfaces/http-server";
import type { SourceEvent, SourceSpec } from "../../interfaces/source-type";
import type { Regex } from "../../language/regex";
import { parseEndpointPattern } from "./endpoint";
import { webhookPayload } from "./payload";

export interface WebhookSpec extends SourceSpec {
  port: number;
  endpoint: string;
  pattern: Regex | undefined;
  method: "GET" | "POST";
  token: KeyRef | undefined;
  tls: { cert: KeyRef; key: KeyRef } | undefined;
  maxBodyBytes: number;
  /** How a forge proves that a request is its own. */
  signature?:
    | { secret: KeyRef; isValid(request: IncomingRequest, body: Buffer, secret: string): boolean }
    | undefined;
  /** Throws an `EvaluationError` if the body is not acceptable. */
  payloadOf(request: IncomingRequest, body: Buffer): JsonObject;
}

export function readWebhook(field: SpecField): WebhookSpec {
  field.at("method").required();
  field.at("authSecret").whenAbsent("anyone who reaches the port can send an event");
  const webhook = readEndpoint(field);
  if (field.at("url").given)
    field.at("url").warn("IgnoredField", "has no effect: the finding says where the webhook is served");
  return { ...webhook, expression: readFilterExpression(field.at("filter"), ["body", "header"]) };
}

/** Reads the fields that a `webhook` event shares with the `webhook` of a forge's event. */
export function readEndpoint(field: SpecField): WebhookSpec {
  const webhook = field.members(
    "port",
    "endpoint",
    "method",
    "authSecret",
    "serverCertSecret",
    "serverKeySecret",
    "maxPayloadSize",
    "filter",
    "metadata",
    "url",
  );
  if (webhook.serverCertSecret.given) webhook.serverKeySecret.required();
  if (webhook.serverKeySecret.given) webhook.serverCertSecret.required();
  const [cert, key] = [
    readKeyRef(webhook.serverCertSecret, "Secret"),
    readKeyRef(webhook.serverKeySecret, "Secret"),
  ];
  const wanted = webhook.maxPayloadSize.integer(1, Number.MAX_SAFE_INTEGER) ?? MIB;
  if (wanted > MAX_DOCUMENT_BYTES)
    webhook.maxPayloadSize.warn(
      "OverLimit",
      `counts as ${formatSize(MAX_DOCUMENT_BYTES)}, the most that Undrift takes`,
    );
  const endpoint = webhook.endpoint.required().text()?.replace(/^\/?/, "/") ?? "";
  return {
    port: webhook.port.required().integer(1, 65_535) ?? 0,
    endpoint,
    pattern: endpoint
      ? webhook.endpoint.parsed("Pattern", (_, budget) => parseEndpointPattern(endpoint, budget))
      : undefined,
    method: webhook.method.choice("POST", "GET") ?? "POST",
    token: readKeyRef(webhook.authSecret, "Secret"),
    tls: cert && key && { cert, key },
    maxBodyBytes: Math.min(wanted, MAX_DOCUMENT_BYTES),
    payloadOf: webhookPayload,
  };
}

/** Webhooks may share a port if they have the same certificate, and differ in endpoint or method. */
export function checkWebhookConflict(
  earlier: SourceEvent<WebhookSpec>,
  event: WebhookSpec,
  block: SpecField,
): void {
  if (earlier.port !== event.port) return;
  if (event.endpoint && earlier.endpoint === event.endpoint && earlier.method === event.method)
    block.at("endpoint").fail("DuplicateName", `is the endpoint of ${earlier.name} too`);
  if (JSON.stringify(earlier.tls) !== JSON.stringify(event.tls))
    block.at("port").fail("InvalidField", `is the port of ${earlier.name}, which has another certificate`);
}
