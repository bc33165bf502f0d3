import { setTimeout as delay } from "node:timers/promises";

/** Waits for the time to pass or the signal to abort, whichever is first. It never rejects. */
export function sleep(ms: number, signal: AbortSignal): Promise<void> {
  return delay(Math.max(0, ms), undefined, { signal }).catch(() => {});
}
