import type { Report } from "../../shared/features/common/report";
import { refKey } from "../../shared/kube/objects";
import type { Engine } from "../engine/engine";
import { flag } from "../engine/flags";
import type { HourHistory } from "./history";
import { ObservedWrites } from "./observed-writes";

const REVIEW_EVERY_MS = 1000;

interface KindName {
  apiVersion: string;
  kind: string;
}

export const OBSERVE_KINDS = flag.list(
  "More kinds to watch for hot loops and fights, such as v1/Service or apps/v1/ReplicaSet.",
  "",
  (text): KindName => {
    const [, apiVersion, kind] =
      /^((?:[a-z0-9][a-z0-9.-]*\/)?v\d[a-z0-9]*)\/([A-Z][A-Za-z0-9]*)$/.exec(text) ?? [];
    if (!apiVersion || !kind)
      throw new Error("expected APIVERSION/Kind, such as v1/Service or apps/v1/ReplicaSet");
    return { apiVersion, kind };
  },
);

/**
 * Counts the writes that the engine's watches deliver, and publishes a finding for each hot loop and field
 * fight.
 */
export function observeOtherClients(
  { watches, findings, stopping }: Engine,
  moreKinds: readonly KindName[],
  history: HourHistory,
): ObservedWrites {
  const observed = new ObservedWrites(history);
  for (const type of moreKinds) watches.cache({ type, project: () => undefined });
  watches.objectChanged.listen((before, after, origin, object) => {
    if (before && !after) observed.forget(before);
    // Like creations, requests to delete are not counted.
    else if (after && object && origin === "event" && before?.deleting === after.deleting)
      observed.record(after, object);
    else if (after) observed.skip(after, object);
  });
  watches.ownWrite.listen((object, version) => observed.retract(object, version));

  let current = new Map<string, Report>();
  const timer = setInterval(() => {
    const previous = current;
    current = new Map(observed.review().map((report) => [`observe:${refKey(report.object)}`, report]));
    for (const id of previous.keys()) if (!current.has(id)) findings.publish({ id, feature: "observe" }, []);
    for (const [id, report] of current) {
      const watchers = watches.covering(report.object).map((watcher) => watcher.id);
      findings.publish({ id, feature: "observe", watchers }, [report]);
    }
  }, REVIEW_EVERY_MS);
  stopping.addEventListener("abort", () => clearInterval(timer));
  return observed;
}
