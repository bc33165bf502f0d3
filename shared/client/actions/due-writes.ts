import { describeRef, type ObjectRef, refKey } from "../../kube/objects";
import type { Finding } from "../../protocol/findings";
import { membersOf, reporterOf } from "../../protocol/members";
import type { AgentStatus } from "../../protocol/status";
import { pausesIn } from "../status/pauses";
import { worstFirst } from "../status/problems";
import { type ActionTarget, findingsWaitingOn } from "../status/target";
import { unheardAgents } from "./outcome";
import { controlRef, reportsPause, withNamespaces } from "./pause-carriers";

/** With these reasons, a write is held back by something that a resume does not end. */
const OTHER_HOLDS = ["DryRun", "Braked", "StandingBy"];

export interface DueWrite {
  /** The object of the finding that holds the write back. */
  object: ObjectRef;
  /** Completes "Undrift will". */
  action: string;
}

/**
 * The writes that the agent sends once these pauses end. A write that another pause holds too is left out.
 * A pause on what a trigger writes to is not named by the Sensor's finding, so such a write is only `possible`
 * while other pauses remain.
 */
export function dueWritesOf(
  status: AgentStatus,
  ending: readonly ObjectRef[],
): Record<"certain" | "possible", DueWrite[]> {
  const keys = new Set(ending.map(refKey));
  const ends = (carrier: ObjectRef): boolean => keys.has(refKey(carrier));
  const noPauseRemains = pausesIn(status).every(({ object }) => ends(object));
  const writes = { certain: [] as DueWrite[], possible: [] as DueWrite[] };
  const held = [...status.findings.values()].filter(
    ({ dueWrites, reason }) => dueWrites && !OTHER_HOLDS.includes(reason),
  );
  for (const finding of held.sort(worstFirst)) {
    const { object, parent, dueWrites = [] } = finding;
    const carriers = [
      controlRef(reporterOf(finding, status.agent)),
      ...withNamespaces(parent ? [object, parent] : [object]),
    ];
    if (carriers.some((carrier) => !ends(carrier) && reportsPause(status, carrier))) continue;
    // A Sensor's firing also waits for the EventSource of its event, which the finding does not name.
    const mayStayHeld = finding.related?.some(
      (other) => other.kind === "EventSource" && !ends(other) && reportsPause(status, other),
    );
    const list = (noPauseRemains || carriers.some(ends)) && !mayStayHeld ? writes.certain : writes.possible;
    list.push(...dueWrites.map((action) => ({ object, action })));
  }
  return writes;
}

/** Sentences on the writes that may be due, but cannot be listed. */
export function unknownWrites(status: AgentStatus, target: ActionTarget): string[] {
  const legacy = membersOf(status.agent)
    .filter(({ agent }) => agent?.legacy)
    .map(({ namespace }) => namespace);
  const unfinished = findingsWaitingOn(status, target).sort(worstFirst);
  const isLegacy = (finding: Finding): boolean => legacy.includes(reporterOf(finding, status.agent));
  return [
    ...unheardAgents(status).map((sentence) => `More writes may be due. ${sentence}`),
    ...legacy.map(
      (namespace) =>
        `The agent in ${namespace} is of release 0.1.0, so the writes that are due are not known.`,
    ),
    ...unfinished
      .filter(isLegacy)
      .map(({ object, summary }) => `Waiting: ${describeRef(object)}: ${summary}`),
    ...unfinished
      .filter((finding) => !isLegacy(finding) && namesNoWrite(finding))
      .map(
        ({ object, summary }) =>
          `${describeRef(object)} (${summary}): the agent does not say which writes are due.`,
      ),
  ];
}

/** A source's writes are on its mirrors' findings, and an EventSource's are on its Sensors'. */
function namesNoWrite({ reason, dueWrites, mirrors, object }: Finding): boolean {
  return reason === "Paused" && !dueWrites && !mirrors && object.kind !== "EventSource";
}
