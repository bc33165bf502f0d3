import type { StatusView } from "../../shared/client/status/view";
import type { Link } from "../../shared/client/stream/feed";

/** All that the views know of the cluster at one moment. Undefined until the first connect. */
export type ConnectionState = { context: string; link: Link; view: StatusView | undefined } | undefined;

/** Of a context that files belong to, and that nobody has connected to yet. */
export function unopened(context: string): NonNullable<ConnectionState> {
  const link: Link = { state: "stopped", problem: `Undrift is not connected to ${context}.` };
  return { context, link, view: undefined };
}
