import { ROLLOUT_RETRY } from "../../features/common/annotations";
import type { ObjectRef } from "../../kube/objects";
import { isAppsKind } from "../../kube/workloads";
import type { Finding } from "../../protocol/findings";
import { REASON_CATALOGS } from "../../protocol/reasons";
import type { ReasonCatalog } from "../../protocol/reasons/catalog";
import { isPause, pausesHolding } from "../status/pauses";
import type { StatusView } from "../status/status-view";

const CATALOGS: Partial<Record<string, ReasonCatalog>> = REASON_CATALOGS;

/** What a person can do, besides what the finding's own message says. */
export function nextStep(finding: Finding, view: StatusView): string | undefined {
  const { object, state, fix, actions = [], feature, reason } = finding;
  // The message of a pause has the command that ends it.
  if (!view.live || isPause(finding)) return undefined;
  const target = targetOf(object);
  const restart = isAppsKind(object.kind)
    ? `\`kubectl rollout restart ${target}\``
    : "Restart Now in the editor";
  if (actions.includes("accept")) {
    const accept = `its pods as they are with \`undrift accept ${target}\`.`;
    return actions.includes("restart")
      ? `Restart it with ${restart}, or accept ${accept}`
      : `Accept ${accept}`;
  }
  if (fix) return `Add the annotation ${fix.key}: ${JSON.stringify(fix.value)}.`;
  if (actions.includes("resume")) return `Resume it with \`undrift resume ${target}\`.`;
  if (state === "in-sync" || state === "inactive" || feature === "observe") return undefined;
  if (reason === "Paused") return pausesHolding(object, view.status)[0]?.message ?? remedyOf(finding);
  if (reason === "DryRun") return "Nothing is written until an agent runs without --dry-run.";
  if (state === "pending") return "Wait. Undrift goes on by itself.";

  const retry = `To retry, select Retry in the editor, or run \`kubectl annotate --overwrite ${target} ${ROLLOUT_RETRY}=$(date +%s)\`.`;
  const steps = [
    remedyOf(finding),
    reason === "ReloadStalled" && `See why the new pods fail: \`kubectl describe ${podsOf(object)}\`.`,
    actions.includes("retry") && retry,
    state === "drifted" && actions.includes("restart") && `To restart it, use ${restart}.`,
  ];
  return steps.filter(Boolean).join(" ") || undefined;
}

/** The catalogue's remedy as plain text. A newer agent may give a reason that has none here. */
function remedyOf({ feature, reason }: Finding): string | undefined {
  const help = [feature, "common", "observe"].map((name) => CATALOGS[name]?.findings?.[reason]).find(Boolean);
  return help?.remedy?.replace(/\[([^\]]+)\]\([^)]+\)/g, "$1");
}

/** `deployment/web -n shop`, as kubectl and undrift take it. */
function targetOf({ kind, namespace, name }: ObjectRef): string {
  return `${kind.toLowerCase()}/${name}${namespace ? ` -n ${namespace}` : ""}`;
}

/** `kubectl describe` takes a name as a prefix, and a workload's pods begin with its name. */
function podsOf({ namespace, name }: ObjectRef): string {
  return `pods ${name}- -n ${namespace}`;
}
