import { once } from "node:events";
import type { Server } from "node:http";
import { messageOf } from "../../shared/util/text";
import type { ListenAddress } from "../engine/flags";

/** Resolves with the address in use, which differs from the one asked for if its port was 0. */
export async function listen(
  server: Server,
  { host, port }: ListenAddress,
  flagName: string,
): Promise<string> {
  try {
    await once(server.listen(port, host), "listening");
  } catch (error) {
    throw new Error(`cannot use --${flagName}: ${messageOf(error)}`);
  }
  const address = server.address();
  return `${host ?? ""}:${typeof address === "object" ? address?.port : port}`;
}
