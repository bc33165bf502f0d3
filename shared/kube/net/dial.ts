// VS Code replaces the agent of every `http.request`, and with it any proxy. So connections are opened here,
// and each request is given its socket.
import { once } from "node:events";
import { ClientRequest } from "node:http";
import { connect, isIP, type Socket } from "node:net";
import tls from "node:tls";
import { ConnectionError } from "../errors";
import { hostOf, type TlsSettings, tlsOptionsFor } from "./tls-options";

const CONNECT_TIMEOUT_MS = 5000;
const DEFAULT_PORTS: Record<string, number> = {
  "http:": 80,
  "https:": 443,
  "socks5:": 1080,
  "socks5h:": 1080,
  "socks:": 1080,
};

export interface DialOptions {
  tls?: TlsSettings;
  /** The URL of an HTTP, HTTPS or SOCKS5 proxy. */
  proxy?: string;
}

interface HostPort {
  host: string;
  port: number;
}

/** A connection to `server`, through the proxy if there is one, and with TLS unless the URL is `http:`. */
export async function dial(server: URL, options: DialOptions, signal: AbortSignal): Promise<Socket> {
  signal.throwIfAborted();
  const address = addressOf(server);
  const tunnel = options.proxy ? await tunnelTo(address, options.proxy, signal) : undefined;
  if (server.protocol !== "https:") return tunnel ?? whenReady(connect(address), "connect", signal);
  const secured = tls.connect({ ...tlsOptionsFor(server, options.tls), ...address, socket: tunnel });
  return whenReady(secured, "secureConnect", signal);
}

async function tunnelTo(to: HostPort, proxy: string, signal: AbortSignal): Promise<Socket> {
  const url = URL.canParse(proxy) ? new URL(proxy) : undefined;
  // The URL is not quoted, since it may hold a password.
  if (!url || !DEFAULT_PORTS[url.protocol])
    throw new ConnectionError("the proxy's URL must start with http://, https:// or socks5://");
  const [userId, password] = [url.username, url.password].map(decodeURIComponent);
  const socket = await dial(url, {}, signal);
  if (url.protocol.startsWith("socks")) {
    const { SocksClient } = await import("socks");
    const handshake = SocksClient.createConnection({
      command: "connect",
      destination: to,
      proxy: { ...addressOf(url), type: 5, userId, password },
      existing_socket: socket,
    });
    return (await destroyOnFailure(socket, handshake)).socket;
  }

  const host = `${isIP(to.host) === 6 ? `[${to.host}]` : to.host}:${to.port}`;
  const user = Buffer.from(`${userId}:${password}`).toString("base64");
  const login = userId && { "proxy-authorization": `Basic ${user}` };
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

function addressOf(url: URL): HostPort {
  return { host: hostOf(url), port: Number(url.port || DEFAULT_PORTS[url.protocol]) };
}
