import { once } from "node:events";
import { type IncomingMessage, request as plainRequest } from "node:http";
import { type RequestOptions, request as secureRequest } from "node:https";
import { isIP } from "node:net";
import type { KeyRef } from "../../../shared/features/trigger/fields/references";
import type { HttpRequest, HttpResponse } from "../../../shared/features/trigger/interfaces/http-request";
import type { TriggerProblem } from "../../../shared/features/trigger/interfaces/problem";
import { EvaluationError } from "../../../shared/util/interpreter/errors";
import { type Json, parseJson } from "../../../shared/util/interpreter/json";
import { formatSize, MIB } from "../../../shared/util/interpreter/limits";
import { type HttpGuard, hostOf } from "./guard";

type HttpCredentials = Pick<RequestOptions, "ca" | "cert" | "key" | "auth"> & {
  headers: Map<string, string>;
};

const MAX_RESPONSE_BYTES = MIB;

interface Caller {
  guard: HttpGuard;
  readKey(key: KeyRef): Promise<string>;
  /** What messages call the host. A path or a query often holds a token, so they name nothing else. */
  host: string;
  signal: AbortSignal;
}

/** Sends the request if the guard allows its host. Throws an `EvaluationError` if there is no answer. */
export async function sendGuarded(
  request: HttpRequest,
  { guard, readKey, host, signal }: Caller,
): Promise<HttpResponse | TriggerProblem> {
  const unreachable = (error: unknown): never => {
    throw new EvaluationError(
      `the request to ${host} failed: ${error instanceof Error && "code" in error ? error.code : "no answer"}`,
    );
  };
  const decision = await guard.decide(request.url).catch(unreachable);
  if ("refusal" in decision)
    return { state: "blocked", reason: "HostNotAllowed", cause: `the host ${host} ${decision.refusal}` };
  return send(request, await readCredentials(request, readKey), decision.addresses, signal).catch(
    unreachable,
  );
}

async function readCredentials(
  { secureHeaders, basicAuth, tls }: HttpRequest,
  readKey: (key: KeyRef) => Promise<string>,
): Promise<HttpCredentials> {
  const read = async (key: KeyRef | undefined): Promise<string | undefined> => key && readKey(key);
  const headers = new Map<string, string>();
  for (const { name, from } of secureHeaders) headers.set(name.toLowerCase(), await readKey(from));
  const auth =
    basicAuth && `${(await read(basicAuth.username)) ?? ""}:${(await read(basicAuth.password)) ?? ""}`;
  return {
    headers,
    ...(auth && { auth }),
    ca: await read(tls.ca),
    cert: await read(tls.cert),
    key: await read(tls.key),
  };
}

/** Connects to one of the given addresses and no other. It follows no redirect. */
export async function send(
  request: HttpRequest,
  credentials: HttpCredentials,
  addresses: readonly string[],
  signal: AbortSignal,
): Promise<HttpResponse> {
  const { url, method, body, tls, timeoutMs } = request;
  const headers = new Map([...request.headers, ...credentials.headers]);
  // If the Sensor could set the length, it could hide a second request in the body.
  headers.delete("transfer-encoding");
  headers.delete("content-length");
  if (body !== undefined) headers.set("content-length", String(Buffer.byteLength(body)));

  const resolved = addresses.map((address) => ({ address, family: isIP(address) }));
  const outgoing = (url.protocol === "https:" ? secureRequest : plainRequest)(url, {
    ...credentials,
    method,
    signal,
    headers: Object.fromEntries(headers),
    agent: false,
    servername: isIP(hostOf(url)) ? "" : hostOf(url),
    rejectUnauthorized: tls.verify,
    lookup: (_host, { all }, answer) =>
      all ? answer(null, resolved) : answer(null, addresses[0] ?? "", resolved[0]?.family),
  });
  const timer = setTimeout(
    () => outgoing.destroy(Object.assign(new Error(), { code: `no answer in ${timeoutMs / 1000} s` })),
    timeoutMs,
  );
  try {
    // Node ends a request that is answered with 101 with neither a response nor an error.
    outgoing.on("error", () => {}).on("upgrade", (response) => outgoing.emit("response", response));
    const [response] = (await once(outgoing.end(body), "response")) as [IncomingMessage];
    const status = response.on("error", () => {}).statusCode ?? 0;
    return {
      status,
      retryAfterSeconds: Number(response.headers["retry-after"]) || undefined,
      json: request.readsJson && status !== 101 ? await readJson(response) : undefined,
    };
  } finally {
    clearTimeout(timer);
    outgoing.socket?.destroy();
  }
}

async function readJson(response: IncomingMessage): Promise<Json | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response) {
    size += chunk.length;
    if (size > MAX_RESPONSE_BYTES)
      throw Object.assign(new Error(), {
        code: `the answer is larger than ${formatSize(MAX_RESPONSE_BYTES)}`,
      });
    chunks.push(chunk);
  }
  try {
    return parseJson(Buffer.concat(chunks).toString());
  } catch {
    return undefined;
  }
}
