import { Option } from "commander";
import { displayFinding, summaryBesideState } from "../../../shared/client/status/display";
import { noticesFor } from "../../../shared/client/status/notices";
import { describePause, isPause, pausesIn } from "../../../shared/client/status/pauses";
import { problemsIn, worstFirst } from "../../../shared/client/status/problems";
import { type StatusView, timeSince } from "../../../shared/client/status/status-view";
import { targetOf } from "../../../shared/client/status/target";
import { staleWatchersOf, watcherName } from "../../../shared/client/status/watchers";
import { describeRef } from "../../../shared/kube/objects";
import { count } from "../../../shared/util/text";
import type { Subcommand } from "../common/command";
import { withStaleWatchers } from "../common/finding-json";
import { AGENT_OPTIONS, type CommonOptions, namespaceOption } from "../common/options";
import { EXIT, type Output, table } from "../common/output";
import { resumeCommand } from "../common/target";
import { concerns, watchFeed } from "../common/watch";

export const status: Subcommand<CommonOptions & { watch?: boolean }> = {
  name: "status",
  summary: "What is current and what is not, problems first",
  options: [
    namespaceOption("Show only this namespace"),
    new Option("-w, --watch", "Print the status again at each change"),
    ...AGENT_OPTIONS,
  ],
  examples: ["status", "status -n shop --watch", "status --observe --format=json"],

  async run({ options }, output, clients) {
    const { namespace, watch } = options;
    const print = (view: StatusView): void => printStatus(view, options, output);
    const view = await clients.view();
    if (watch) return watchFeed(clients.feed, output, print, namespace);
    print(view);
    return EXIT.ok;
  },
};

function printStatus(view: StatusView, options: CommonOptions, output: Output): void {
  const { namespace } = options;
  const { agent, at, watchers } = view.status;
  const findings = [...view.status.findings.values()]
    .filter((finding) => concerns(finding, namespace))
    .sort(worstFirst);
  // Healthy mirrors are summed up by their source, unless that is in another namespace than was asked for.
  const listed = findings.filter(
    (finding) => !isPause(finding) && (!finding.parent || namespace || finding.state !== "in-sync"),
  );
  const problems = problemsIn(view.status, namespace);
  const pauses = pausesIn(view.status).filter((pause) => concerns(pause, namespace));
  const unheard = agent.members?.filter(({ problem }) => problem).length ?? 0;
  const totals = [
    count(problems.length, "problem"),
    count(findings.length, "finding"),
    ...(pauses.length > 0 ? [count(pauses.length, "pause")] : []),
    ...(unheard > 0 ? [`${count(unheard, "agent")} out of reach`] : []),
  ];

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
        : `Undrift ${agent.version} in ${view.place}: ${totals.join(", ")}.`,
      ...noticesFor(agent),
      ...table(
        ["PAUSED", "FOR", "TO RESUME"],
        pauses.map((pause) => [
          describePause(pause, view.status),
          timeSince(pause.since, view),
          resumeCommand(targetOf(pause.object), options),
        ]),
      ),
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
