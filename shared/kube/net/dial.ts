// VS Code replaces the agent of every `http.request`, and with it any proxy. So connections are opened here,
// and each request is given its socket.
import { once } from "node:events";
import { type Agent, ClientRequest } from "node:http";
import { connect, isIP, type Socket } from "node:net";
import tls, { type ConnectionOptions } from "node:tls";
import { ConnectionError } from "../errors";

const CONNECT_TIMEOUT_MS = 5000;

/** A kubeconfig's `proxy-url`. */
export interface ProxyChoice {
  url: URL;
  /** The library's agent for it, which knows SOCKS. */
  agent: Agent;
}

interface SocksAgent {
  connect(request: { destroy(): void }, to: HostPort): Promise<Socket>;
}

interface HostPort {
  host: string;
  port: number;
}

/** A connection to `server`, through the proxy if there is one, and with TLS unless the URL is `http:`. */
export async function dial(
  server: URL,
  options: { tls?: ConnectionOptions; proxy?: ProxyChoice },
  signal: AbortSignal,
): Promise<Socket> {
  signal.throwIfAborted();
  const address = addressOf(server);
  const tunnel = options.proxy && (await tunnelTo(address, options.proxy, signal));
  if (server.protocol !== "https:") return tunnel ?? whenReady(connect(address), "connect", signal);
  const servername = options.tls?.servername ?? (isIP(address.host) ? undefined : address.host);
  return whenReady(
    tls.connect({ ...options.tls, ...address, servername, socket: tunnel }),
    "secureConnect",
    signal,
  );
}

async function tunnelTo(to: HostPort, { url, agent }: ProxyChoice, signal: AbortSignal): Promise<Socket> {
  if (url.protocol.startsWith("socks")) return (agent as Agent & SocksAgent).connect({ destroy() {} }, to);

  const host = `${isIP(to.host) === 6 ? `[${to.host}]` : to.host}:${to.port}`;
  const user = `${decodeURIComponent(url.username)}:${decodeURIComponent(url.password)}`;
  const login = url.username && { "proxy-authorization": `Basic ${Buffer.from(user).toString("base64")}` };
  const socket = await dial(url, {}, signal);
  const request = new ClientRequest({
    method: "CONNECT",
    path: host,
    headers: { host, connection: "keep-alive", ...login },
    createConnection: () => socket,
  });
  // A later error is only the result of closing the socket, and must not end the process.
  request.on("error", () => {}).end();
  const [{ statusCode }] = await destroyOnFailure(socket, once(request, "connect", { signal }));
  if (statusCode === 200) return socket;
  socket.destroy();
  throw new ConnectionError(`the proxy at ${url.host} answered ${statusCode}`);
}

async function whenReady(socket: Socket, event: string, signal: AbortSignal): Promise<Socket> {
  await destroyOnFailure(socket, once(socket, event, { signal }));
  return socket;
}

/** Waits for `step`, and destroys the socket if that fails or times out. */
async function destroyOnFailure<T>(socket: Socket, step: Promise<T>): Promise<T> {
  // Until a request takes the socket over, an error without a listener would end the process.
  socket.on("error", () => {});
  const giveUp = (): Socket => socket.destroy(new ConnectionError("connecting timed out"));
  const timer = setTimeout(giveUp, CONNECT_TIMEOUT_MS);
  try {
    return await step;
  } catch (error) {
    socket.destroy();
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

function addressOf({ hostname, port, protocol }: URL): HostPort {
  return { host: hostname.replace(/^\[|\]$/g, ""), port: Number(port || (protocol === "https:" ? 443 : 80)) };
}
