import { describePause } from "../../shared/client/status/pauses";
import { describeAge, type StatusView } from "../../shared/client/status/status-view";
import type { Finding } from "../../shared/protocol/findings";
import { count } from "../../shared/util/text";
import { actionsOf, PAUSE_ICON } from "../ui/icons";
import { cappedRows, clockTime, type TreeRow } from "./tree-row";

/** A pause is listed whether or not it holds a write back, since it is easily forgotten until it does. */
export function pauseSection(pauses: readonly Finding[], view: StatusView): TreeRow {
  const age = view.live ? undefined : describeAge(view);
  return {
    id: "pauses",
    label: "Paused",
    description: age ?? count(pauses.length, "pause"),
    icon: PAUSE_ICON,
    expanded: true,
    children: cappedRows("pauses", pauses, (pause) => ({
      id: `finding/${pause.id}`,
      label: describePause(pause, view.status),
      description: age,
      tooltip: [pause.message, `Seen since ${clockTime(pause.since)}`],
      icon: PAUSE_ICON,
      object: pause.object,
      click: "explain",
      actions: ["explain", ...actionsOf([pause], view)],
    })),
  };
}
