import { ParseError } from "../../../../util/interpreter/errors";
import { type Parameter, readParameters, readValueSource, type ValueSource } from "../../fields/parameters";
import { readKeyRef } from "../../fields/references";
import type { SpecField } from "../../fields/spec-field";
import { readTls } from "../../fields/tls";
import type { HttpRequest } from "../../interfaces/http-request";

export interface HttpAction
  extends Pick<HttpRequest, "method" | "timeoutMs" | "secureHeaders" | "basicAuth" | "tls"> {
  /** Undefined if a parameter has yet to fill it in. */
  url: URL | undefined;
  host: string | undefined;
  headers: Record<string, string>;
  dynamicHeaders: { name: string; source: ValueSource }[];
  payload: Parameter[];
  /** They edit the `http` block, which is then read again. */
  parameters: Parameter[];
}

const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const MAX_TIMEOUT_SECONDS = 3600;

export function readHttpAction(field: SpecField, dependencies: readonly string[]): HttpAction {
  const http = field.members(
    "url",
    "method",
    "timeout",
    "host",
    "headers",
    "dynamicHeaders",
    "secureHeaders",
    "basicAuth",
    "tls",
    "payload",
    "parameters",
  );
  const { username, password } = http.basicAuth.members("username", "password");
  for (const [name, header] of http.headers.entries()) {
    if (!HEADER_NAME.test(name)) header.fail("InvalidField", "is not the name of a header");
  }
  return {
    url: http.url.required().parsed("URL", parseUrl),
    method:
      http.method.whenAbsent("the request is a POST").choice("POST", "GET", "PUT", "PATCH", "DELETE") ??
      "POST",
    timeoutMs: 1000 * (http.timeout.integer(0, MAX_TIMEOUT_SECONDS) || 60),
    host: http.host.text(),
    headers: http.headers.textMap(),
    dynamicHeaders: http.dynamicHeaders.items().map((item) => {
      const { src, dest } = item.members("src", "dest", "operation");
      return { name: readHeaderName(dest), source: readValueSource(src, dependencies) };
    }),
    secureHeaders: http.secureHeaders.items().flatMap((item) => readSecureHeader(item) ?? []),
    basicAuth: http.basicAuth.given
      ? { username: readKeyRef(username, "Secret"), password: readKeyRef(password, "Secret") }
      : undefined,
    tls: readTls(http.tls),
    payload: readParameters(http.payload.whenAbsent("the request has no body"), dependencies, false),
    parameters: readParameters(http.parameters, dependencies),
  };
}

export function parseUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === "http:" || url?.protocol === "https:") return url;
  throw new ParseError("expected http:// or https:// and a host");
}

function readHeaderName(field: SpecField): string {
  return field.required().matching(HEADER_NAME, "the name of a header") ?? "";
}

function readSecureHeader(field: SpecField): HttpAction["secureHeaders"][number] | undefined {
  const { name, valueFrom } = field.members("name", "valueFrom");
  const { secretKeyRef, configMapKeyRef } = valueFrom.members("secretKeyRef", "configMapKeyRef");
  const from = readKeyRef(secretKeyRef, "Secret") ?? readKeyRef(configMapKeyRef, "ConfigMap");
  if (!from) return valueFrom.fail("MissingField", "needs secretKeyRef or configMapKeyRef");
  return { name: readHeaderName(name), from };
}
