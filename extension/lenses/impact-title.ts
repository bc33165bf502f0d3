import type { StatusView } from "../../shared/client/status/status-view";
import { describeRef } from "../../shared/kube/objects";
import type { Finding } from "../../shared/protocol/findings";
import { count, listOf } from "../../shared/util/text";
import { changedKeys, type ManifestState } from "../documents/manifest-state";
import type { LensTitle } from "./lens";
import { agentModeSuffixes, caveatSuffixes } from "./title-suffixes";

/** `A change: 3 mirrors, restarts 4 workloads` */
export function impactTitle({ impact, differences }: ManifestState, view: StatusView): LensTitle | undefined {
  if (!impact) return undefined;
  const { mirrors, restarts, notRestarted } = impact;
  const all = [...mirrors, ...restarts, ...notRestarted];
  if (all.length === 0) return undefined;
  const effects = [
    ...(mirrors.length > 0 ? [`updates ${count(mirrors.length, "mirror")}`] : []),
    `restarts ${restarts.length > 0 ? count(restarts.length, "workload") : "nothing"}`,
  ];
  const named = (label: string, findings: readonly Finding[]): string[] =>
    findings.length > 0
      ? [
          `${label}: ${listOf(
            findings.map(({ object }) => describeRef(object)),
            5,
          )}.`,
        ]
      : [];
  const lead = changedKeys(differences).length > 0 ? "Applying this" : "A change";
  return {
    icon: "references",
    text: [`${lead} ${effects.join(", ")}`, ...caveatSuffixes(all, view), ...agentModeSuffixes(view)].join(
      " · ",
    ),
    tooltip: [
      ...named("Updated", mirrors),
      ...named("Restarted", restarts),
      ...named("Not restarted", notRestarted),
      "Click to explain.",
    ].join(" "),
  };
}
