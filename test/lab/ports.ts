import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

export const LOOPBACK = "127.0.0.1";

/** Starts a server on loopback, and returns its port. */
export async function listen(server, port = 0): Promise<number> {
  await once(server.listen(port, LOOPBACK), "listening");
  return server.address().port;
}

/**
 * A port for something that binds it later, or again after a pause. It lies below the range from which
 * systems number outgoing connections, so none of those takes it meanwhile. This process holds the UDP port
 * of the same number until it ends, which keeps other labs from choosing it.
 */
export async function freePort() {
  for (;;) {
    const port = randomInt(12_000, 32_000);
    const reservation = createSocket("udp4").unref();
    const server = createServer();
    try {
      await once(reservation.bind(port, LOOPBACK), "listening");
      await listen(server, port);
      await once(server.close(), "close");
      return port;
    } catch (error) {
      reservation.close();
      if (error.code !== "EADDRINUSE") throw error;
    }
  }
}
