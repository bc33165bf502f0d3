import type { Resource } from "../../../shared/kube/resources";

/** How a watch that has stopped delivering is noticed. Both methods cost requests at rest. */
export interface WatchTiming {
  /** How long the watch may be quiet before it is probed. */
  probeAfterMs: number;
  /** The server ends each watch after a random time in this range. */
  watchSeconds: readonly [min: number, max: number];
  /** A watch that is still open this long after that time is dead. */
  overdueSeconds: number;
}

const DEFAULT: WatchTiming = { probeAfterMs: 100_000, watchSeconds: [900, 1800], overdueSeconds: 15 };

/**
 * These watches end before they are due for a probe. That the end arrives shows that they deliver. It takes
 * one request each time, whereas a probe that finds the server ahead leads to two more.
 */
const SHORT_WATCHES: WatchTiming = { ...DEFAULT, watchSeconds: [25, 25], overdueSeconds: 3 };

/** The budget at rest allows frequent checks only for the kinds whose staleness does most harm. */
const TIMINGS: Readonly<Record<string, WatchTiming>> = {
  "v1/Secret": { ...DEFAULT, probeAfterMs: 15_000 },
  "v1/ConfigMap": { ...DEFAULT, probeAfterMs: 15_000 },
  "v1/Namespace": { ...DEFAULT, probeAfterMs: 30_000 },
};
const WORKLOADS = new Set(["apps/v1/Deployment", "apps/v1/StatefulSet", "apps/v1/DaemonSet"]);

/** A watch of workloads with a selector looks for another controller, and restarts do not wait for it. */
export function timingOf({ apiVersion, kind }: Resource, hasSelector: boolean): WatchTiming {
  const type = `${apiVersion}/${kind}`;
  return WORKLOADS.has(type) && !hasSelector ? SHORT_WATCHES : (TIMINGS[type] ?? DEFAULT);
}
