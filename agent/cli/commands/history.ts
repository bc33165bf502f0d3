import {
  describeHistoryTarget,
  objectsIn,
  reportHistory,
  reportLines,
} from "../../../shared/client/history/report";
import { selectInHistory } from "../../../shared/client/history/select";
import type { Subcommand } from "../common/command";
import { AGENT_OPTIONS, ALL_NAMESPACES, durationOption, namespaceOption } from "../common/options";
import { EXIT } from "../common/output";
import {
  objectFilter,
  SELECTOR,
  type SelectionOptions,
  selectionArgument,
  type TypedSelection,
  warnOfMissingNamespace,
} from "../common/selection";

interface HistoryOptions extends SelectionOptions {
  /** In milliseconds. */
  since?: number;
}

const MAX_SINCE_MS = 365 * 24 * 3_600_000;

export const history: Subcommand<HistoryOptions, [TypedSelection?]> = {
  name: "history",
  summary: "What the agent did and held back, under the change that caused it",
  arguments: [selectionArgument("Show only this kind or object. A pod's name alone will do")],
  options: [
    namespaceOption("Show only this namespace"),
    ALL_NAMESPACES,
    SELECTOR,
    durationOption("--since", "Show only this much of the past, such as 12h", MAX_SINCE_MS),
    ...AGENT_OPTIONS,
  ],
  examples: ["history --since=12h", "history secret/tls -n certs", "history web-6d4b75cb6d-x7k2p -n shop"],

  async run({ args: [typed], options }, output, clients) {
    const { namespace, selector, agent, since: sinceMs } = options;
    const histories = await clients.histories();
    const access = { cluster: () => clients.cluster, hasPods: !agent };
    const selection =
      typed && !selector
        ? await selectInHistory({ ...typed, namespace }, histories, access)
        : { isWanted: await objectFilter(typed, options, objectsIn(histories), clients) };
    const report = reportHistory(histories, { sinceMs, namespace, ...selection }, Date.now());

    const subject = describeHistoryTarget({ ...typed, namespace }) || (agent ?? clients.cluster.context);
    output.result(report, reportLines(report, subject, sinceMs));
    for (const line of report.notices) output.note(line);
    if (report.changes.length === 0) await warnOfMissingNamespace(namespace, clients, output);
    return EXIT.ok;
  },
};
