import type { ReasonCatalog } from "./catalog";

/**
 * What the agent reports about other clients, about the tools that it replaces, and about itself. A finding
 * about Reflector, Reloader or a missed change has the feature `reflect` or `reload`.
 */
export const OBSERVE_REASONS = {
  title: "The agent and other clients",
  findings: {
    HotLoop: {
      states: ["drifted"],
      meaning: "Other clients changed the object in at least 8 different seconds of the last minute.",
      remedy: "Make the client write only when something has changed. Keep heartbeats in a Lease.",
    },
    FieldFight: {
      states: ["drifted"],
      meaning:
        "A field passed from one field manager to another in at least 4 different seconds of the last minute.",
      remedy: "Let only one of them set the field.",
    },
    WatchFailing: {
      states: ["error"],
      meaning:
        "The agent keeps failing to list or watch a kind, so findings on that kind may be out of date.",
      remedy: "Check the API server and the network path to it. See [Watchers](watchers.md).",
    },
    NotificationFailed: {
      states: ["error"],
      meaning: "A [notification](notifications.md) could not be posted. The agent tries again.",
      remedy: "Check `--notify-url`, `--notify-format` and the network path to the receiver.",
    },
    FreshBaseline: {
      states: ["inactive"],
      meaning:
        "The agent found no ledger of this installation, as on its first start. Changes that were made before then restart nothing.",
    },
    StandingBy: {
      states: ["blocked"],
      meaning:
        "This is a Deployment or a pod of Reflector or Reloader. While it runs, the agent does not do that tool's work in the namespaces where it may write.",
      remedy:
        "Stop or uninstall the tool. The agent then [takes over by itself](../guides/move-to-undrift.md).",
    },
    PredecessorRuns: {
      states: ["inactive"],
      meaning:
        "A dry run found Reflector or Reloader running. An object that stays `drifted` is one that the tool has missed. An installed agent reports this for one whose ServiceAccount may not write, and does not stand by for it.",
    },
    NoBaselines: {
      states: ["inactive"],
      meaning:
        "A dry run has read no ledger, so it has no record of earlier changes. On a workload, it means that the cluster does not say when a source last changed either.",
      remedy: "Install the agent. It records each change from then on.",
    },
    PodsPredateConfig: {
      states: ["drifted"],
      meaning:
        "A dry run found a running container that started before the last write to a source that should restart it.",
      remedy: "Restart the workload, unless that write left the data as it was.",
    },
  },
  events: {
    Resynced: { meaning: "A resync that asked for its answer in an Event found no problem." },
    ProblemEnded: { meaning: "The problem that an earlier Event reported is gone." },
  },
} as const satisfies ReasonCatalog;

export type ObserveReason = keyof typeof OBSERVE_REASONS.findings;
