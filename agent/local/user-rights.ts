import { listOf } from "../../shared/util/text";
import { CUSTOM_RESOURCE_DEFINITION, type Engine } from "../engine/engine";
import type { Feature } from "../engine/feature";
import type { ReportTransform } from "../engine/findings/findings";
import type { Watcher } from "../engine/watch/watcher";
import { NAMESPACE } from "../engine/write/control";

/**
 * Whether the user has never been allowed to list the watcher's kind. That limits the view, and is not a
 * fault.
 */
export function isUnread({ health }: Watcher): boolean {
  return health.state === "forbidden" && health.lists === 0;
}

/**
 * Stops each watcher that the user may not use, because retries would fill the audit log with refusals in
 * their name.
 */
export function limitToUserRights({ watches, findings }: Engine, features: readonly Feature[]): void {
  watches.stateChanged.listen((watcher) => isUnread(watcher) && watcher.stop());
  findings.transforms.push(rewordForUser(features));
}

/** The kinds that the user may not read: `secrets`, or `pods in shop` if pods can be read elsewhere. */
export function unreadKinds({ watches, settings: { scope }, control }: Engine): string[] {
  const matters = ({ target, resource }: Watcher): boolean =>
    resource?.kind !== CUSTOM_RESOURCE_DEFINITION.kind &&
    !(scope && resource?.kind === NAMESPACE.kind) &&
    target.fieldSelector !== `metadata.name=${control.ref.name}`;
  const unread = watches
    .own()
    .filter((watcher) => isUnread(watcher) && matters(watcher))
    .map(({ status }) => status);
  return [...new Set(unread.map(({ resource }) => resource))].sort().map((resource) => {
    const places = new Set(unread.flatMap((one) => (one.resource === resource && one.namespace) || []));
    return places.size < (scope?.length ?? 0) ? `${resource} in ${listOf([...places])}` : resource;
  });
}

/** The features word their findings for the operator of an agent. This user chose neither flags nor an account. */
export function rewordForUser(features: readonly Feature[]): ReportTransform {
  const cannotRead = ["Forbidden", ...features.flatMap(({ cannotReadReasons = [] }) => cannotReadReasons)];
  return (report, { feature }) => {
    const { reason, summary, dueWrite } = report;
    // A restart is the only action that works without an installed agent.
    const local = { ...report, actions: report.actions?.filter((action) => action === "restart") };
    if (cannotRead.includes(reason)) {
      const message = `Nothing is known of it, because with your rights Undrift ${summary}.`;
      return feature === "agent" ? undefined : { ...local, state: "inactive", message };
    }
    if (reason !== "DryRun" || !dueWrite) return local;
    return { ...local, summary: dueWrite.drift, message: `An installed agent would ${dueWrite.action}.` };
  };
}
