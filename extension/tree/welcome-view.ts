import { isDeepStrictEqual } from "node:util";
import { noticesFor } from "../../shared/client/status/notices";
import { type ConnectionState, notConnected } from "../connection/connection-state";
import type { TreeFilter } from "./filter";

/** Each has a text under `viewsWelcome` in package.json. */
export type WelcomeView = "unopened" | "connecting" | "noAgent" | "noProblems" | "noMatch";

/** The welcome view for an empty tree. Undefined if the tree's message gives a cause that it would hide. */
export function welcomeViewOf(connection: ConnectionState, { text }: TreeFilter): WelcomeView | undefined {
  if (!connection) return undefined;
  const { context, health, view } = connection;
  if (view) {
    if (!view.live || !view.status.agent.loaded) return undefined;
    if (text.trim()) return "noMatch";
    // A notice says what was not checked, and the welcome text would hide it.
    return noticesFor(view.status.agent).length > 0 ? undefined : "noProblems";
  }
  if (!("problem" in health)) return "connecting";
  if (isDeepStrictEqual(connection, notConnected(context))) return "unopened";
  return health.cause === "no-agent" ? "noAgent" : undefined;
}
