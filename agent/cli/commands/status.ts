import { Option } from "commander";
import { displayFinding, summaryBesideState } from "../../../shared/client/status/display";
import { noticesFor } from "../../../shared/client/status/notices";
import { problemsIn, worstFirst } from "../../../shared/client/status/problems";
import { type StatusView, timeSince } from "../../../shared/client/status/status-view";
import { staleWatchersOf, watcherName } from "../../../shared/client/status/watchers";
import { describeRef } from "../../../shared/kube/objects";
import { type Finding, isProblem } from "../../../shared/protocol/findings";
import { count } from "../../../shared/util/text";
import type { Subcommand } from "../common/command";
import { withStaleWatchers } from "../common/finding-json";
import { AGENT_OPTIONS, type CommonOptions, namespaceOption } from "../common/options";
import { EXIT, type Output, table } from "../common/output";
import { watchFeed } from "../common/watch";

export const status: Subcommand<CommonOptions & { watch?: boolean }> = {
  name: "status",
  summary: "What is current and what is not, problems first",
  options: [
    namespaceOption("Show only this namespace"),
    new Option("-w, --watch", "Print the status again at each change"),
    ...AGENT_OPTIONS,
  ],
  examples: ["status", "status -n shop --watch", "status --observe --format=json"],

  async run({ options: { namespace, watch } }, output, clients) {
    const print = (view: StatusView): void => printStatus(view, namespace, output);
    const view = await clients.view();
    if (watch) return watchFeed(clients.feed, output, print, namespace);
    print(view);
    return EXIT.ok;
  },
};

function printStatus(view: StatusView, namespace: string | undefined, output: Output): void {
  const { agent, at, watchers } = view.status;
  const isSelected = (finding: Finding): boolean => !namespace || finding.object.namespace === namespace;
  const findings = [...view.status.findings.values()].filter(isSelected).sort(worstFirst);
  // Healthy mirrors are summed up by their source, unless that is in another namespace than was asked for.
  const listed = findings.filter(({ parent, state }) => !parent || namespace || state !== "in-sync");
  const problems = namespace ? findings.filter(({ state }) => isProblem(state)) : problemsIn(view.status);

  output.result(
    {
      agent,
      at,
      live: view.live,
      findings: findings.map((finding) => withStaleWatchers(finding, view)),
      watchers: [...watchers.values()],
    },
    [
      agent.fromEvents
        ? `Undrift's Events in ${view.place}: ${count(problems.length, "problem")} reported.`
        : `Undrift ${agent.version} in ${view.place}: ${count(problems.length, "problem")}, ${count(findings.length, "finding")}.`,
      ...noticesFor(agent),
      ...table(
        ["STATE", "FEATURE", "OBJECT", "FOR", "SUMMARY"],
        listed.map((finding) => {
          const shown = displayFinding(finding, view);
          return [
            shown.state,
            finding.feature,
            describeRef(finding.object),
            timeSince(finding.since, view),
            summaryBesideState(shown),
          ];
        }),
      ),
      ...table(
        ["WATCHER", "STATE", "FOR", "CAUSE"],
        staleWatchersOf(view.status).map((watcher) => [
          watcherName(watcher),
          watcher.state,
          timeSince(watcher.since, view),
          watcher.message ?? "",
        ]),
      ),
    ],
  );
}
