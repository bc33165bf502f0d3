import { backoffMs } from "../../shared/util/backoff";
import type { Log } from "../../shared/util/log";
import { messageOf } from "../../shared/util/text";
import type { Findings } from "./findings/findings";
import type { Watches } from "./watch/watches";
import { NAMESPACE } from "./write/control";

interface RefusalServices {
  watches: Watches;
  findings: Findings;
  log: Log;
  stopping: AbortSignal;
}

const REVIEW_EVERY_MS = 2000;
/** Each attempt lists the whole namespace. */
const FIRST_RETRY_MS = 4000;
const MAX_RETRY_MS = 600_000;
/** A namespace that has not shrunk is tried again once it would fit with this much to spare. */
const MARGIN = 1.25;

/** Publishes a finding for each namespace that the caches have no room for, and tries it again when it may fit. */
export function superviseRefusedNamespaces({ watches, findings, log, stopping }: RefusalServices): void {
  const { budget } = watches;
  const attempts = new Map<string, { count: number; nextAt: number }>();
  let timer: NodeJS.Timeout | undefined;

  function review(): void {
    const now = performance.now();
    for (const [namespace, { bytes, hasShrunk, isLoading }] of budget.refusals) {
      const { count = 0, nextAt = 0 } = attempts.get(namespace) ?? {};
      if (isLoading || now < nextAt || !(hasShrunk || bytes * MARGIN < budget.freeBytes)) continue;
      attempts.set(namespace, {
        count: count + 1,
        nextAt: now + backoffMs(count + 1, FIRST_RETRY_MS, MAX_RETRY_MS),
      });
      watches
        .readmit(namespace)
        .catch((error: unknown) => log.warn("namespace not listed", { namespace, error: messageOf(error) }));
    }
  }

  budget.changed.listen((name) => {
    const condition = budget.whyRefused(name);
    if (!condition) attempts.delete(name);
    findings.publish(
      { id: `memory:${name}`, feature: "agent" },
      condition ? [{ object: { ...NAMESPACE, name }, ...condition }] : [],
    );
    if (!stopping.aborted) timer ??= setInterval(review, REVIEW_EVERY_MS);
  });
  stopping.addEventListener("abort", () => clearInterval(timer));
}
