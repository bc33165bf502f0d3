import { describeRef } from "../../../kube/objects";
import { KIB } from "../../../util/interpreter/limits";
import { count, listOf, truncate } from "../../../util/text";
import { isAbout } from "../events/event";
import type { TriggerContext, TriggerSuccess, TriggerType } from "../interfaces/trigger-type";

interface LogAction {
  intervalMs: number;
}

const MAX_PAYLOAD_LENGTH = 64 * KIB;

/** Writes the events to the agent's log. */
export const logTrigger: TriggerType<LogAction> = {
  name: "log",
  concurrency: 1,
  logsItself: true,
  read: (block) => ({
    intervalMs: 1000 * (block.members("intervalSeconds").intervalSeconds.integer(0, 1e9) ?? 0),
  }),
  dryRun: async (_action, { resolver }) => `Would log ${listOf([...resolver.events.keys()])}.`,
  describe: async (_action, { resolver }) => `log ${count(resolver.events.size, "event")}`,
  execute: async (action, context) => logEvents(action, context),
  executeSync: logEvents,
};

function logEvents(
  { intervalMs }: LogAction,
  { resolver: { events }, log, throttle }: TriggerContext,
): TriggerSuccess {
  if (!throttle(intervalMs)) return { done: "skipped logging, within intervalSeconds" };
  for (const [dependencyName, event] of events) {
    log("trigger log", {
      dependencyName,
      eventContext: JSON.stringify(event.context),
      about: event.about && describeRef(event.about),
      // People who can read the agent's log may have no right to read the Secret.
      payload: isAbout(event, "Secret") ? "[withheld]" : truncate(event.data, MAX_PAYLOAD_LENGTH),
    });
  }
  return { done: `logged ${count(events.size, "event")}` };
}
