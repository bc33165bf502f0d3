import type { Report } from "../../shared/protocol/report";
import { listOf } from "../../shared/util/text";
import { CUSTOM_RESOURCE_DEFINITION, type Engine } from "../engine/engine";
import type { Publisher } from "../engine/findings/findings";
import type { Watcher } from "../engine/watch/watcher";
import { NAMESPACE } from "../engine/write/control";

/** What a user may not read is a limit of the view, not a fault for someone to put right. */
export function isUnread({ health }: Watcher): boolean {
  return health.state === "forbidden" && health.lists === 0;
}

/** Asking again and again would fill the audit log with refusals in the user's name. */
export function limitToUserRights({ watches, findings }: Engine): void {
  watches.stateChanged.listen((watcher) => isUnread(watcher) && watcher.stop());
  findings.transforms.push(forAnObserver);
}

/** `secrets`, or `pods in shop` if they can be read elsewhere. */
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

const MIRROR_NEWS: Readonly<Record<string, string>> = {
  create: "mirror is missing",
  update: "mirror is stale",
  delete: "mirror is no longer wanted",
};

/** The features speak to whoever runs an agent. Here nobody chose its flags or its account. */
export function forAnObserver(report: Report, { feature }: Publisher): Report | undefined {
  const { reason, summary, message } = report;
  const observed = { ...report, actions: report.actions?.filter((action) => action === "restart") };
  if (reason === "Forbidden" || reason === "LabelsUnseen") {
    const unknown = `Nothing is known of it, because with your rights Undrift ${summary}.`;
    return feature === "agent" ? undefined : { ...observed, state: "inactive", message: unknown };
  }
  const [, action] = (reason === "DryRun" && /^Undrift did not (.*), because /.exec(message)) || [];
  if (!action) return observed;
  const news = feature === "reflect" ? MIRROR_NEWS[action.split(" ")[0] ?? ""] : "pods are outdated";
  return { ...observed, summary: news ?? summary, message: `An installed agent would ${action}.` };
}
