import type { ResyncAnswer } from "../../protocol/messages";
import { formatDuration } from "../../util/duration";
import type { StatusFeed } from "./feed";

const ANSWER_TIMEOUT_MS = 60_000;

/** Waits for the agent's answer to a resync. Later snapshots repeat it, so a reconnect does not lose it. */
export async function waitForResyncAnswer(
  feed: StatusFeed,
  token: string,
  { timeoutMs = ANSWER_TIMEOUT_MS, signal }: { timeoutMs?: number; signal?: AbortSignal } = {},
): Promise<ResyncAnswer> {
  const waiting = new AbortController();
  const cancel = (): void => waiting.abort(signal?.reason);
  const timer = setTimeout(() => waiting.abort(new Error(noAnswer(feed, timeoutMs))), timeoutMs);
  signal?.addEventListener("abort", cancel);
  try {
    signal?.throwIfAborted();
    return await feed.until(
      ({ status }) => status.resyncs.find((answer) => answer.token === token),
      waiting.signal,
    );
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", cancel);
  }
}

function noAnswer(feed: StatusFeed, timeoutMs: number): string {
  return `The resync was requested, but the agent did not answer within ${formatDuration(timeoutMs)}. ${likelyCause(feed)}`;
}

function likelyCause({ health, view }: StatusFeed): string {
  if ("problem" in health) return health.problem;
  const { fromEvents, members = [] } = view?.status.agent ?? {};
  if (fromEvents)
    return "There may be no agent, or it may not watch this object, or the object may be paused.";
  return (
    members.find(({ problem }) => problem)?.problem ??
    "It may not watch this object, or a watcher may be stale."
  );
}
