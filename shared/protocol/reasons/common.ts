import type { ReasonCatalog } from "./catalog";

/** The reasons that come from the engine, which a finding of any feature can have. */
export const COMMON_REASONS = {
  title: "All features",
  findings: {
    Forbidden: {
      states: ["blocked", "inactive"],
      meaning: "The agent lacks a right. The state is `inactive` if it can do its work without that right.",
      remedy:
        "Grant the RBAC rule that the message names. If another authorizer refused, the message has its reason.",
    },
    QuotaExceeded: {
      states: ["blocked"],
      meaning: "A ResourceQuota refused the write. The agent tries again at least every 30 s.",
      remedy: "Raise the quota, or remove objects that count against it.",
    },
    Rejected: {
      states: ["blocked"],
      meaning:
        "Validation or an admission policy refused the write. After a policy's refusal, the agent tries again at least every 30 s. It sends an invalid write again only after a change or a resync.",
      remedy: "Correct what the message names.",
    },
    Paused: {
      states: ["blocked"],
      meaning: 'A write is due, but the object, its namespace or the agent has `undrift.dev/paused: "true"`.',
      remedy: "Run `undrift resume` for the object that the message names.",
    },
    PauseSet: {
      states: ["inactive"],
      meaning:
        'The object, Namespace or `undrift-control` has `undrift.dev/paused: "true"`. A write that it holds back has a `Paused` finding.',
      remedy: "Run `undrift resume` for it when the pause should end.",
    },
    Braked: {
      states: ["blocked"],
      meaning: "Another client keeps changing the object back, so the agent waits longer before each write.",
      remedy: "Stop that client. A resync ends the wait.",
    },
    StandingBy: {
      states: ["pending"],
      meaning: "A write is due, but Reflector or Reloader still runs.",
      remedy: "[Finish the migration](../guides/move-to-undrift.md).",
    },
    DryRun: {
      states: ["drifted"],
      meaning: "A write is due, but the agent runs with `--dry-run`.",
    },
    Conflict: {
      states: ["pending"],
      meaning: "The object changed or was deleted before the write arrived. The agent tries again.",
    },
    Superseded: {
      states: ["pending"],
      meaning: "The write was no longer right when its turn came. The agent plans it again.",
    },
    Throttled: {
      states: ["pending"],
      meaning: "The API server asked the agent to wait. The agent tries again.",
    },
    Loading: {
      states: ["pending"],
      meaning: "The agent has not yet listed the objects that it needs.",
    },
    Stopping: {
      states: ["pending"],
      meaning: "The agent is shutting down. The write is left to the next one.",
    },
    NotLeader: {
      states: ["pending"],
      meaning: "The agent could not renew its Lease, and writes nothing until it can.",
    },
    NamespaceNotWatched: {
      states: ["inactive"],
      meaning: "The namespace is outside the agent's scope.",
      remedy: "Add the namespace to `--namespaces`.",
    },
    RequestFailed: {
      states: ["error"],
      meaning: "The API server did not answer, or answered with an error. The agent tries again.",
      remedy: "Check the API server and the network path to it.",
    },
    UnknownKind: {
      states: ["error"],
      meaning: "The cluster does not serve the kind.",
      remedy: "Install the kind's CRD, or correct the manifest.",
    },
    InvalidName: {
      states: ["error"],
      meaning: "The name cannot be that of a Kubernetes object.",
      remedy: "Correct the manifest.",
    },
    LedgerUnavailable: {
      states: ["blocked"],
      meaning: "The agent cannot read or write one of the Secrets in which it stores its records.",
      remedy:
        "Grant the right, restore the Secret, or upgrade the agent, as the message says. If you delete the Secret, its records start afresh.",
    },
    MemoryFull: {
      states: ["blocked"],
      meaning:
        "The agent's caches were full, and this namespace took the most. The agent does no work there until it fits.",
      remedy: "Delete objects there, or raise the agent's memory limit. Then resync the namespace, or wait.",
    },
    InternalError: {
      states: ["error"],
      meaning: "Undrift has a fault. The agent's log has the stack.",
      remedy: "Please report it.",
    },
  },
  diagnostics: {
    InvalidYaml: {
      meaning:
        "The document has a syntax error, is nested past 100 levels, has more than 5,000 aliases, or has aliases that expand to more than 500,000 values.",
      remedy: "Correct the line. The file's other documents are still checked.",
    },
    FileTooLarge: {
      meaning: "The file is larger than 16 MiB, or 2 MiB in the editor.",
      remedy: "Split the file.",
    },
    Unreadable: {
      meaning: "The file or folder cannot be opened.",
      remedy: "Check its path and permissions.",
    },
    CheckFailed: {
      meaning: "One of Undrift's own checks failed on the manifest.",
      remedy: "Please report it.",
    },
  },
} as const satisfies ReasonCatalog;

export type CommonReason = keyof typeof COMMON_REASONS.findings;
