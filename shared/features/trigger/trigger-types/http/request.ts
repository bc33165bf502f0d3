import { EvaluationError } from "../../../../util/interpreter/errors";
import { type Json, serialize, textOf } from "../../../../util/interpreter/json";
import type { ParameterResolver } from "../../events/parameter-resolver";
import { type HttpRequest, USER_AGENT } from "../../interfaces/http-request";
import { writePath } from "../../language/write-path";
import type { HttpAction } from "./spec";

export function httpRequestFor(action: HttpAction, resolver: ParameterResolver): HttpRequest {
  const { url, method, timeoutMs, secureHeaders, basicAuth, tls, host } = action;
  if (!url) throw new EvaluationError("it has no URL");
  const headers = new Map(Object.entries(action.headers).map(([name, value]) => [name.toLowerCase(), value]));
  for (const { name, source } of action.dynamicHeaders) {
    const value = resolver.valueOf(source);
    if (value !== undefined) headers.set(name.toLowerCase(), textOf(value));
  }
  if (!headers.has("user-agent")) headers.set("user-agent", USER_AGENT);
  if (host) headers.set("host", host);
  return { url, method, timeoutMs, secureHeaders, basicAuth, tls, headers, body: bodyFor(action, resolver) };
}

function bodyFor({ payload }: HttpAction, resolver: ParameterResolver): string | undefined {
  let body: Json | undefined;
  for (const { source, dest } of payload) {
    const value = resolver.valueOf(source);
    if (value === undefined) continue;
    if (!dest) return textOf(value);
    body = writePath(dest, body, value);
  }
  return body === undefined ? undefined : serialize(body);
}
