import type { Condition } from "../../shared/features/common/report";
import { describeRef, type ObjectRef, refKey } from "../../shared/kube/objects";
import { mayBeBehind, type WatcherState, type WatcherStatus } from "../../shared/protocol/watchers";
import { messageOf } from "../../shared/util/text";
import { CUSTOM_RESOURCE_DEFINITION, type Engine } from "../engine/engine";
import type { Watcher } from "../engine/watch/watcher";
import { NAMESPACE } from "../engine/write/control";

/** An agent with only Roles cannot watch these kinds, and still works. The text says what it then loses. */
const OPTIONAL_WATCHES: Readonly<Record<string, string>> = {
  [NAMESPACE.kind]: "namespace labels and a pause on a Namespace go unseen",
  [CUSTOM_RESOURCE_DEFINITION.kind]: "a new kind takes up to a minute to be noticed",
};

/** Logs each watcher's changes of state, and reports those that a person has to put right. */
export function reportWatcherHealth({ watches, findings, log, settings }: Engine): void {
  const agent: ObjectRef = {
    apiVersion: "v1",
    kind: "Pod",
    namespace: settings.ownNamespace,
    name: settings.podName ?? "undrift",
  };
  const logged = new WeakMap<Watcher, WatcherState>();

  watches.stateChanged.listen((watcher) => {
    const { status } = watcher;
    const { id, state, message } = status;
    const previous = logged.get(watcher) ?? "listing";
    logged.set(watcher, state);
    if (state !== previous) {
      const level = mayBeBehind(status) ? "warn" : previous === "listing" ? "debug" : "info";
      log[level]("watcher", { watcher: id, state, detail: message });
    }

    // A watch as another user belongs to an object, such as an EventSource, whose own finding reports it.
    const isOurs = watches.own().includes(watcher);
    const condition = isOurs
      ? conditionOf(status, OPTIONAL_WATCHES[watcher.resource?.kind ?? ""])
      : undefined;
    findings.publish(
      { id: `watcher:${id}`, feature: "agent" },
      condition ? [{ object: agent, ...condition }] : [],
    );
  });

  watches.projectionFailed.listen((object, error) => {
    const publisher = { id: `unreadable:${refKey(object)}`, feature: "agent" };
    if (error === undefined) return findings.publish(publisher, []);
    // The message of an unforeseen error might quote the object, so it stays out of the stream.
    const frames = error instanceof Error ? error.stack?.replace(messageOf(error), "") : undefined;
    log.error("object not understood", { object: describeRef(object), stack: frames });
    const message =
      "Undrift failed to read this version of the object and keeps its last one; please report it.";
    findings.publish(publisher, [
      { object, state: "error", reason: "InternalError", summary: "not understood", message },
    ]);
  });
}

function conditionOf(
  { state, resource, message }: WatcherStatus,
  consequence: string | undefined,
): Condition | undefined {
  const summary = `cannot watch ${resource}`;
  if (state === "failing") {
    return {
      state: "error",
      reason: "WatchFailing",
      summary,
      message: `The watch keeps failing: ${message}.`,
    };
  }
  if (state !== "forbidden") return undefined;
  return consequence
    ? { state: "inactive", reason: "Forbidden", summary, message: `${message}, so ${consequence}.` }
    : {
        state: "blocked",
        reason: "Forbidden",
        summary,
        message: `${message}; grant it to the agent's account.`,
      };
}
