import { watcherName } from "../../shared/client/explain/explain";
import {
  describeAge,
  describeStale,
  type ShownState,
  type StatusView,
} from "../../shared/client/status/view";
import { mayBeBehind, type WatcherState, type WatcherStatus } from "../../shared/protocol/watchers";
import { count } from "../../shared/util/text";
import { STATE_ICONS, worstLook } from "../ui/icons";
import { capped, clockTime, type Row } from "./tree-row";

/** The finding state that each looks like, worst first. */
const LOOKS: Record<WatcherState, ShownState> = {
  failing: "error",
  forbidden: "blocked",
  stale: "drifted",
  listing: "pending",
  live: "in-sync",
  "not-installed": "inactive",
};

export function watcherSection(view: StatusView, isListed = (_: WatcherStatus) => true): Row {
  const rank = ({ state }: WatcherStatus): number => Object.keys(LOOKS).indexOf(state);
  const watchers = [...view.status.watchers.values()].sort(
    (a, b) => rank(a) - rank(b) || a.id.localeCompare(b.id),
  );
  const lagging = watchers.filter(mayBeBehind);
  const live = watchers.filter(({ state }) => state === "live").length;
  return {
    id: "watchers",
    label: "Watchers",
    description: view.live ? (describeStale(lagging) ?? `${live} live`) : describeAge(view),
    icon: STATE_ICONS[worstLook(watchers.map((watcher) => watcherLook(watcher, view)))],
    actions: view.live ? ["resyncAll"] : [],
    children: capped("watchers", watchers.filter(isListed), (watcher) => watcherRow(watcher, view)),
    expanded: lagging.length > 0,
  };
}

function watcherLook({ state }: WatcherStatus, view: StatusView): ShownState {
  return view.live || state !== "live" ? LOOKS[state] : "unconfirmed";
}

function watcherRow(watcher: WatcherStatus, view: StatusView): Row {
  const { state, message, since, objects, lists, reconnects, recentReconnects } = watcher;
  const now = `${state.replace("-", " ")} · ${message ?? count(objects, "object")}`;
  const description = view.live ? now : `was ${state.replace("-", " ")} · ${describeAge(view)}`;
  return {
    id: `watcher/${watcher.id}`,
    label: watcherName(watcher),
    description,
    icon: STATE_ICONS[watcherLook(watcher, view)],
    tooltip: [
      `${watcherName(watcher)}: ${description}`,
      `Since ${clockTime(since)}`,
      ...(mayBeBehind(watcher) && watcher.currentAt
        ? [`Last current at ${clockTime(watcher.currentAt)}`]
        : []),
      `${count(lists, "list")} and ${count(reconnects, "reconnect")} since the agent started`,
      ...recentReconnects.map(({ at, cause }) => `${clockTime(at)}: ${cause}`),
    ],
  };
}
