import { noticesFor } from "../../../shared/client/status/notices";
import { isPause } from "../../../shared/client/status/pauses";
import type { StatusView } from "../../../shared/client/status/status-view";
import { staleWatchersOf } from "../../../shared/client/status/watchers";
import type { StatusFeed } from "../../../shared/client/stream/feed";
import type { Finding } from "../../../shared/protocol/findings";
import { EXIT, type ExitCode, type Output } from "./output";

/** A burst of changes gives one report. */
const DEBOUNCE_MS = 500;

/** Reports now, and again whenever the status changes. It ends only when the feed stops. */
export function watchFeed(
  feed: StatusFeed,
  output: Output,
  report: (view: StatusView) => void,
  isSelected: (finding: Finding) => boolean,
): Promise<ExitCode> {
  let reported: string | undefined;
  let timer: NodeJS.Timeout | undefined;
  const reportIfChanged = (): void => {
    timer = undefined;
    const { view, health } = feed;
    const fingerprint = view && fingerprintOf(view, isSelected);
    if (!view || fingerprint === reported) return;
    reported = fingerprint;
    if ("problem" in health) output.note(health.problem);
    report(view);
  };

  reportIfChanged();
  return new Promise((resolve) => {
    const onChange = (): void => {
      if (feed.health.state !== "stopped") {
        timer ??= setTimeout(reportIfChanged, DEBOUNCE_MS);
        return;
      }
      clearTimeout(timer);
      unsubscribe();
      output.note(feed.health.problem);
      resolve(EXIT.failed);
    };
    const unsubscribe = feed.onChange(onChange);
    onChange();
  });
}

/** Whether `-n` selects a finding. The pause of a Namespace is in no namespace, but holds everything in it. */
export function concerns(finding: Finding, namespace: string | undefined): boolean {
  const { object } = finding;
  if (!namespace || object.namespace === namespace) return true;
  return isPause(finding) && object.kind === "Namespace" && object.name === namespace;
}

/** Leaves out ages, counters and rates, which change all the time and should not cause a new report. */
function fingerprintOf({ status, live }: StatusView, isSelected: (finding: Finding) => boolean): string {
  const findings = [...status.findings.values()]
    .filter((finding) => isSelected(finding) || isPause(finding))
    .map(({ id, state, reason, summary }) => `${id} ${state} ${reason} ${summary}`);
  const lagging = staleWatchersOf(status).map(({ id, state }) => `${id} ${state}`);
  return JSON.stringify([live, noticesFor(status.agent), findings.sort(), lagging.sort()]);
}
