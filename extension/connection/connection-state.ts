import type { StatusView } from "../../shared/client/status/status-view";
import type { ConnectionHealth } from "../../shared/client/stream/sources/status-source";

/** What the views know about one context at one moment. Undefined until the first connect. */
export type ConnectionState =
  { context: string; health: ConnectionHealth; view: StatusView | undefined } | undefined;

/** The state of a context that has files mapped to it, but was never connected. */
export function notConnected(context: string): NonNullable<ConnectionState> {
  const health: ConnectionHealth = { state: "stopped", problem: `Undrift is not connected to ${context}.` };
  return { context, health, view: undefined };
}
