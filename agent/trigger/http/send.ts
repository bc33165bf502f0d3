import { once } from "node:events";
import { type IncomingMessage, request as plainRequest } from "node:http";
import { type RequestOptions, request as secureRequest } from "node:https";
import { isIP } from "node:net";
import type { KeyRef } from "../../../shared/features/trigger/fields/references";
import type { HttpRequest } from "../../../shared/features/trigger/interfaces/http-request";
import { hostOf } from "./guard";

type HttpCredentials = Pick<RequestOptions, "ca" | "cert" | "key" | "auth"> & {
  headers: Map<string, string>;
};

export async function readCredentials(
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

/**
 * Connects to one of the given addresses and no other, and gives the status. It reads no body and follows no
 * redirect.
 */
export async function send(
  request: HttpRequest,
  credentials: HttpCredentials,
  addresses: readonly string[],
  signal: AbortSignal,
): Promise<number> {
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
    return response.on("error", () => {}).statusCode ?? 0;
  } finally {
    clearTimeout(timer);
    outgoing.socket?.destroy();
  }
}
