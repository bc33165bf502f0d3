import { isDeepStrictEqual } from "node:util";
import { type ConnectionState, unopened } from "../connection/connection-state";
import type { Filter } from "./filter";

/** Each has a text under `viewsWelcome` in package.json. */
export type EmptyState = "unopened" | "connecting" | "noAgent" | "noProblems" | "noMatch";

/** Why the tree has no rows. Undefined where a fixed text would hide the cause, which the message gives. */
export function emptyStateOf(outlook: ConnectionState, { text }: Filter): EmptyState | undefined {
  if (!outlook) return undefined;
  const { context, link, view } = outlook;
  if (view) {
    if (!view.live || !view.status.agent.loaded) return undefined;
    if (text.trim()) return "noMatch";
    // No Event is no good news.
    return view.status.agent.fromEvents ? undefined : "noProblems";
  }
  if (!("problem" in link)) return "connecting";
  if (isDeepStrictEqual(outlook, unopened(context))) return "unopened";
  return link.cause === "no-agent" ? "noAgent" : undefined;
}
