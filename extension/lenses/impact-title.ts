import { explainFeaturesOff } from "../../shared/client/status/absence";
import { describeAge, type StatusView } from "../../shared/client/status/status-view";
import { describeStale, staleWatchersOf } from "../../shared/client/status/watchers";
import { describeRef } from "../../shared/kube/objects";
import type { Finding } from "../../shared/protocol/findings";
import { count, listOf } from "../../shared/util/text";
import type { ManifestState } from "../documents/manifest-state";
import type { LensTitle } from "./lens";
import { agentModeSuffixes } from "./title-suffixes";

/** `A change updates 3 mirrors, restarts 4 workloads`. Once there is a change, the preview's lens takes its place. */
export function impactTitle({ impact, differences }: ManifestState, view: StatusView): LensTitle | undefined {
  // Events name only problems, so they cannot tell what a change would do.
  if (!impact || differences.length > 0 || view.status.agent.fromEvents) return undefined;
  const { mirrors, restarts, notRestarted } = impact;
  if (mirrors.length + restarts.length + notRestarted.length === 0) return undefined;
  const effects = [
    ...(mirrors.length > 0 ? [`updates ${count(mirrors.length, "mirror")}`] : []),
    `restarts ${restarts.length > 0 ? count(restarts.length, "workload") : "nothing"}`,
  ];
  // A stale watcher may have missed a workload, which then has no finding to carry the caveat.
  const caveat = view.live ? describeStale(staleWatchersOf(view.status)) : describeAge(view);
  const caveats = [caveat, explainFeaturesOff(view.status.agent, ["reload"])?.summary].filter(Boolean);
  const named = (label: string, findings: readonly Finding[]): string[] =>
    findings.length > 0
      ? [
          `${label}: ${listOf(
            findings.map(({ object }) => describeRef(object)),
            5,
          )}.`,
        ]
      : [];
  return {
    icon: "references",
    text: [`A change ${effects.join(", ")}`, ...caveats, ...agentModeSuffixes(view)].join(" · "),
    tooltip: [
      ...named("Updated", mirrors),
      ...named("Restarted", restarts),
      ...named("Not restarted", notRestarted),
      "Click to explain.",
    ].join(" "),
  };
}
