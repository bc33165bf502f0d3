import type { StatusView } from "../../shared/client/status/view";
import type { Finding } from "../../shared/protocol/findings";
import { describeFilter, NO_FILTER, passingFindings, watcherPasses } from "./filter";
import { findingSection } from "./finding-rows";
import { rateSection } from "./rate-rows";
import type { Row } from "./tree-row";
import { watcherSection } from "./watcher-rows";

const FEATURE_SECTIONS = { reflect: "Mirrors", reload: "Reloads", rollout: "Rollouts", trigger: "Triggers" };

/** The whole tree. Sections keep their places, and within each the problems come first. */
export function sectionsOf(view: StatusView, filter = NO_FILTER): Row[] {
  const { agent } = view.status;
  const findings = passingFindings(view, filter);
  const of = (feature: string): Finding[] => findings.filter((finding) => finding.feature === feature);
  // A missing permission explains much of what is below it. A newer agent's features land here too.
  const general = findings.filter(
    ({ feature }) => feature !== "observe" && !Object.hasOwn(FEATURE_SECTIONS, feature),
  );

  const features = Object.entries(FEATURE_SECTIONS).map(([feature, label]): Row => {
    const section = findingSection(feature, label, of(feature), view);
    if (agent.features.includes(feature)) return section;
    if (agent.local)
      return {
        ...section,
        description: "needs the agent",
        tooltip: ["Only an installed agent reports on these."],
      };
    return {
      ...section,
      description: "off",
      tooltip: [`The agent's --features flag leaves out ${feature}.`],
    };
  });
  const ofFindings = [
    ...(general.length > 0 ? [findingSection("agent", "Agent", general, view)] : []),
    ...features,
  ];
  const busy = (): Row => findingSection("busy", "Busy objects", of("observe"), view);
  if (!describeFilter(filter)) {
    // Events say nothing of watchers and rates, and a zero would be a claim.
    if (agent.fromEvents) return [...ofFindings, ...(of("observe").length > 0 ? [busy()] : [])];
    return [...ofFindings, watcherSection(view), rateSection(of("observe"), view)];
  }

  const watchers = watcherSection(view, (watcher) => watcherPasses(watcher, view, filter));
  return [...ofFindings, watchers, busy()]
    .filter(({ children }) => children?.length)
    .map((section) => ({ ...section, expanded: true, children: section.children?.map(opened) }));
}

/** What passed a filter may be a mirror under its source. A row's details stay as they were. */
function opened(row: Row): Row {
  return row.children?.some(({ object }) => object) ? { ...row, expanded: true } : row;
}
