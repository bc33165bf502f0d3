import type { ReasonCatalog } from "./catalog";

const NAME_THE_CONFIG_MAP = "Name the ConfigMap in `configmap.reloader.stakater.com/reload`.";
const INVALID_PATTERN = {
  meaning:
    "An entry of a key such as `configmap.reloader.stakater.com/reload` is not a valid pattern, or is past the limits. The other entries still apply.",
  remedy: "Correct the entry that the message quotes.",
};
const INVALID_DURATION = {
  meaning: "`deployment.reloader.stakater.com/pause-period` or `undrift.dev/reload-soak` is not a duration.",
  remedy: "Write a duration such as `90s` or `1h30m`.",
};
const INVALID_CANARY = {
  meaning:
    "`undrift.dev/reload-canary` is not a whole number. Until it is, one workload takes a change first.",
  remedy: 'Write a number of workloads in quotes, such as `"1"`.',
};
const PROMOTE = "Correct or revert the change, or let it go on with `undrift promote` on its source.";
const INVALID_WINDOW = {
  meaning: "`undrift.dev/reload-window` cannot be read.",
  remedy: "Write it as in `Sat,Sun 22:00-04:00 Europe/Berlin`.",
};
const ONLY_IN_ARGUMENTS = {
  meaning:
    "`reloader.stakater.com/auto` covers other sources, but misses a ConfigMap that only the container's arguments name.",
  remedy: NAME_THE_CONFIG_MAP,
};

/** While rollout cannot evict the pods of a reload, the reload's finding has rollout's reason. */
const EVICTION_HELD = {
  states: ["blocked"],
  meaning: "The workload is reloaded by eviction, and the next eviction is held for this reason.",
  remedy: "See the workload's finding from [rollout](#rollout), which has the same reason.",
} as const;

export const RELOAD_REASONS = {
  title: "Reload",
  findings: {
    Watching: {
      states: ["in-sync"],
      meaning:
        "On a workload: its pods are available, and began after the last change to its sources or were accepted. On a source: a change to it restarts the related workloads.",
    },
    NotAvailable: {
      states: ["pending"],
      meaning:
        "No change is outstanding, but not all pods are available. No reload came shortly before that.",
    },
    PodsNotChecked: {
      states: ["inactive", "pending"],
      meaning:
        "Changes restart the workload, but the agent cannot tell what its pods run: it cannot list them, or an operator's object controls none. The state is `pending` if the list is tried again.",
      remedy: "Let the agent list pods, or look at the `ownerReferences` of the pods.",
    },
    UnavailableAfterReload: {
      states: ["blocked"],
      meaning:
        "Pods became unavailable within `--reload-stall-after` of a reload. It counts as a stall, and clears when they recover.",
      remedy: "Correct the change that the message names, or find out why the pods fail.",
    },
    WorkloadsBehind: {
      states: ["blocked", "drifted"],
      meaning: "On a source: its last change has not reached a workload, or the reload for it has failed.",
      remedy: "See the findings of the workloads that the message names.",
    },
    StoringBaseline: {
      states: ["pending"],
      meaning: "The workload is new, and the agent is storing what its sources hold now.",
    },
    RestartDue: {
      states: ["pending"],
      meaning: "A source has changed. The restart waits for `--reload-debounce` or `--reload-rate`.",
    },
    Queued: {
      states: ["pending"],
      meaning:
        "A source has changed. The restart waits until fewer workloads roll than `--reload-max-rolling`.",
    },
    OutsideWindow: {
      states: ["pending"],
      meaning:
        "A source has changed. The restart waits for the window in `undrift.dev/reload-window` or `--reload-window`.",
    },
    PausePeriod: {
      states: ["pending"],
      meaning:
        "The Deployment's rollout is paused for `deployment.reloader.stakater.com/pause-period`, to gather further changes.",
    },
    Reloading: {
      states: ["pending"],
      meaning:
        "The restart has begun. Not all pods are new and available yet, or old ones are still terminating. On a source: its workloads have yet to finish their reloads.",
    },
    AwaitingMirror: {
      states: ["pending"],
      meaning: "A mirror that the workload uses differs from its source, so restarts wait for its repair.",
    },
    MirrorNotRepaired: {
      states: ["blocked"],
      meaning:
        "A mirror that the workload uses has differed from its source for a minute, and restarts still wait for its repair.",
      remedy:
        "See the mirror's finding. To run on what the mirror holds, remove its `reflector.v1.k8s.emberstack.com/reflects` annotation.",
    },
    ReloadStalled: {
      states: ["blocked"],
      meaning: "The restart has stopped making progress, for the cause in the message.",
      remedy: "Find out why the new pods fail, for example with `kubectl describe pod`.",
    },
    HeldAfterStalls: {
      states: ["blocked"],
      meaning: "The same change has stalled three other workloads, so this restart is held.",
      remedy: PROMOTE,
    },
    Staged: {
      states: ["inactive"],
      meaning: "On a source: no change is on its way, and the next goes to its [canaries](staging.md) first.",
    },
    NotStaged: {
      states: ["inactive"],
      meaning:
        "On a source: its staging annotations have no effect, because it is a mirror, asks for no canary, or restarts no more workloads than it has canaries.",
    },
    Staging: {
      states: ["pending"],
      meaning: "On a source: its canaries are being restarted for its last change, or are soaking.",
    },
    AwaitingCanary: {
      states: ["pending"],
      meaning: "A source has changed. The restart waits until the canaries of that change have soaked.",
    },
    CanaryFailed: {
      states: ["blocked"],
      meaning:
        "On a source: a canary has stalled or become unavailable on its last change, so the rest are held.",
      remedy: PROMOTE,
    },
    CanaryOverdue: {
      states: ["blocked"],
      meaning:
        "On a source: a canary has not failed, but its soak is late by more than `--reload-stall-after`. The rest follow if it still passes.",
      remedy: PROMOTE,
    },
    HeldByCanary: {
      states: ["blocked"],
      meaning:
        "A canary has failed on the same change, or the source was deleted before its canaries had soaked, so this restart is held.",
      remedy: PROMOTE,
    },
    InvalidCanary: { states: ["error"], ...INVALID_CANARY },
    SourceKeepsChanging: {
      states: ["blocked"],
      meaning:
        "A source keeps changing, so the agent waits longer before each restart. Its last value is rolled out once it stops.",
      remedy: "Stop the client that the message names, or exclude the source.",
    },
    WorkloadPaused: {
      states: ["blocked"],
      meaning: "The workload's own rollout is paused, or waits to be promoted, so old pods keep running.",
      remedy: "Resume or promote the rollout.",
    },
    OnDelete: {
      states: ["blocked"],
      meaning: "The workload's update strategy is `OnDelete`, so the stamp replaces no pod.",
      remedy: 'Delete the old pods, or set `undrift.dev/rollout: "true"`.',
    },
    Partitioned: {
      states: ["blocked"],
      meaning: "The StatefulSet's partition keeps some old pods.",
      remedy: "Lower `spec.updateStrategy.rollingUpdate.partition`.",
    },
    AwaitingCorrection: {
      states: ["blocked"],
      meaning:
        "A restart is due, but `deployment.reloader.stakater.com/pause-period` or `undrift.dev/reload-window` cannot be read.",
      remedy: "Correct the annotation. The restart then follows.",
    },
    LedgerFull: {
      states: ["blocked"],
      meaning:
        "The workload's baselines do not fit in the ledger, usually because patterns match very many sources. Its restarts wait until they fit.",
      remedy: "Narrow the patterns in its namespace.",
    },
    NothingToWatch: {
      states: ["blocked", "inactive"],
      meaning:
        "`reloader.stakater.com/auto` or `reloader.stakater.com/search` covers no source. The state is `blocked` if the container's arguments name a ConfigMap, which these annotations do not look at.",
      remedy: NAME_THE_CONFIG_MAP,
    },
    OnlyInArguments: { states: ["blocked"], ...ONLY_IN_ARGUMENTS },
    RestartUndone: {
      states: ["drifted"],
      meaning:
        "Another client put the pod template back before the pods were replaced. Undrift does not write a stamp twice.",
      remedy: 'Restart the workload by hand, or set `undrift.dev/rollout: "true"`.',
    },
    NeedsOptIn: {
      states: ["drifted", "blocked", "inactive"],
      meaning:
        "Only eviction can replace these pods, and their owner does not allow it. The state is `drifted` if a source has changed, `blocked` if the opt-in was removed during a reload, and otherwise `inactive`.",
      remedy: 'Set `undrift.dev/rollout: "true"` on the owner.',
    },
    Reverted: {
      states: ["drifted"],
      meaning:
        "Another client has removed the last two or more stamps. The finding clears with the next stamp.",
      remedy: "Give that client the ignore rule from the finding's details.",
    },
    StampDiffers: {
      states: ["drifted"],
      meaning:
        "When the agent first saw the workload, its stamp was for other content, so an earlier change may have been missed.",
      remedy: "Restart the workload if its pods are older than that change.",
    },
    PodsPredateConfig: {
      states: ["drifted"],
      meaning:
        "A pod started before the last write to one of its sources, and no restart is due: the write came before the agent first saw the workload, or put back earlier content.",
      remedy: "Restart the workload, or keep its pods with `undrift accept KIND/NAME`.",
    },
    InvalidPattern: { states: ["error"], ...INVALID_PATTERN },
    InvalidDuration: { states: ["error"], ...INVALID_DURATION },
    InvalidWindow: {
      states: ["error", "blocked"],
      meaning: `${INVALID_WINDOW.meaning} The state is \`blocked\` if \`undrift.dev/rollout-window\` cannot be read during a reload by eviction.`,
      remedy: INVALID_WINDOW.remedy,
    },
    WebhookFailed: {
      states: ["error"],
      meaning:
        "The agent could not call `--webhook-url` for a change to this source, or the answer was not a success. It tries again.",
      remedy: "Check the URL and the network path to it.",
    },
    NoBaselines: {
      states: ["inactive"],
      meaning:
        "The agent cannot tell whether the pods are current, because the cluster does not say when a source last changed.",
      remedy: "Restart the workload, or keep its pods with `undrift accept KIND/NAME`.",
    },
    SourceMissing: {
      states: ["inactive"],
      meaning: "None of the sources that would restart the workload exists in its namespace.",
      remedy: "Create the source, or correct its name.",
    },
    NothingMatches: {
      states: ["inactive"],
      meaning:
        "No source in the namespace matches the patterns in a key such as `configmap.reloader.stakater.com/reload`.",
      remedy: "Correct the patterns.",
    },
    NotAsked: {
      states: ["inactive"],
      meaning: "No annotation on a workload asks for a restart when this source changes.",
      remedy: 'Set `reloader.stakater.com/auto: "true"` on the workload.',
    },
    NotReferenced: {
      states: ["inactive"],
      meaning: "No container mounts the source or reads it into its environment.",
      remedy: "Name it in a key such as `configmap.reloader.stakater.com/reload`.",
    },
    AutoOff: {
      states: ["inactive"],
      meaning:
        "The value of `reloader.stakater.com/auto`, or of its form for one type of source, does not mean true.",
      remedy: 'Write `"true"`.',
    },
    NoMatch: {
      states: ["inactive"],
      meaning: "The workload has `reloader.stakater.com/search`, but the source does not match.",
      remedy: 'Set `reloader.stakater.com/match: "true"` on the source.',
    },
    NoSearch: {
      states: ["inactive"],
      meaning: "The source has `reloader.stakater.com/match`, but no workload that uses it searches.",
      remedy: 'Set `reloader.stakater.com/search: "true"` on the workload.',
    },
    SourceIgnored: {
      states: ["inactive"],
      meaning: 'The source has `reloader.stakater.com/ignore: "true"`.',
      remedy: "Remove that annotation if a change should restart its workloads.",
    },
    SourceExcluded: {
      states: ["inactive"],
      meaning:
        "The workload lists the source in a key such as `configmaps.exclude.reloader.stakater.com/reload`.",
      remedy: "Remove it from that list if a change should restart the workload.",
    },
    NamespaceExcluded: {
      states: ["inactive"],
      meaning: "`--namespaces-to-ignore` or `--namespace-selector` leaves the namespace out.",
    },
    SourceNotSelected: {
      states: ["inactive"],
      meaning: "The source's labels do not pass `--resource-label-selector`.",
    },
    SourceKindOff: {
      states: ["inactive"],
      meaning:
        "The agent does not follow this kind of source, because of `--resources-to-ignore` or for lack of `--enable-csi-integration`.",
    },
    WorkloadKindOff: {
      states: ["inactive"],
      meaning:
        "The agent does not restart this kind of workload, because of `--ignored-workload-types` or for lack of `--is-Argo-Rollouts=true`.",
    },
    WebhookOnly: {
      states: ["inactive"],
      meaning: "The agent runs with `--webhook-url`, and so restarts nothing.",
    },
    CronJobSuspended: {
      states: ["inactive"],
      meaning: "The CronJob is suspended, so a change starts no Job, now or later.",
    },
    ConcurrencyForbidden: {
      states: ["inactive"],
      meaning:
        "A Job of the CronJob is running and `concurrencyPolicy` allows no other, so a change starts no Job, now or later.",
    },
    LeftToReloader: {
      states: ["inactive"],
      meaning: "Reloader still runs and starts this CronJob's Jobs. Undrift does not repeat them.",
    },
    JobFinished: {
      states: ["inactive"],
      meaning: "The Job has finished, so a change does not run it again.",
    },
    RunOfCronJob: {
      states: ["inactive"],
      meaning: "The Job belongs to a CronJob, so a change does not run it again.",
    },
    Terminating: { states: ["inactive"], meaning: "The workload is being deleted." },
    NoPodTemplate: {
      states: ["inactive"],
      meaning:
        "The workload has no pod template, as with an Argo Rollout whose `workloadRef` names no Deployment that exists.",
      remedy: "Correct `workloadRef`, or give the workload a template.",
    },
    NoConfigTrigger: {
      states: ["inactive"],
      meaning: "The DeploymentConfig has no `ConfigChange` trigger, so a stamp would restart nothing.",
      remedy: "Add the trigger to `spec.triggers`.",
    },
    DryRun: {
      states: ["drifted", "blocked"],
      meaning:
        "A restart is due, but the agent runs with `--dry-run`. The state is `blocked` if a reload by eviction was under way.",
    },
    RequestFailed: {
      states: ["error", "blocked"],
      meaning:
        "The API server did not answer, or answered with an error. The state is `blocked` if the request was an eviction. The agent tries again.",
      remedy: "Check the API server and the network path to it.",
    },
    DisruptionBudget: EVICTION_HELD,
    EvictionRefused: EVICTION_HELD,
    Flapping: EVICTION_HELD,
    InvalidPath: EVICTION_HELD,
    InvalidQuantity: EVICTION_HELD,
    InvalidSelector: EVICTION_HELD,
    InvalidSwitch: EVICTION_HELD,
    NeedsDowntime: EVICTION_HELD,
    NoEffect: EVICTION_HELD,
    NoPods: EVICTION_HELD,
    OperatorBusy: EVICTION_HELD,
    OperatorPaused: EVICTION_HELD,
    OperatorRolls: EVICTION_HELD,
    PodUnavailable: EVICTION_HELD,
    RequestAboveLimit: EVICTION_HELD,
    TooLarge: EVICTION_HELD,
    Unsupported: EVICTION_HELD,
    WaitingForPods: EVICTION_HELD,
  },
  // A change that restarts nothing can also be logged with the reason of an `inactive` finding.
  activity: {
    Named: {
      meaning:
        "The workload was restarted, because a key such as `configmap.reloader.stakater.com/reload` names the source.",
    },
    Matched: {
      meaning:
        "The workload was restarted, because it has `reloader.stakater.com/search` and the source has `reloader.stakater.com/match`.",
    },
    Auto: {
      meaning:
        "The workload was restarted, because its pods use the source and it has `reloader.stakater.com/auto`.",
    },
    AutoReloadAll: {
      meaning:
        "The workload was restarted, because its pods use the source and the agent runs with `--auto-reload-all`.",
    },
    Deleted: {
      meaning:
        "The source was deleted, which counts as a change because the agent runs with `--reload-on-delete`.",
    },
    Created: {
      meaning: "The workload was not restarted, because the source is new.",
      remedy: "To restart for new sources, pass `--reload-on-create=true`.",
    },
    UnusedKeys: {
      meaning:
        "The workload was not restarted, because it restarts for used keys only, and none of those changed.",
    },
    FirstMount: {
      meaning:
        "The workload was not restarted, because a new pod's first mount of a SecretProviderClass is not a change.",
    },
    AlreadyStamped: {
      meaning:
        "The workload was not restarted, because another client, such as Reloader, has restarted it for this content.",
    },
    OwnRollout: {
      meaning:
        "The workload was not restarted, because its template changed after the source did, so its new pods have the change.",
    },
  },
  events: {
    Reloaded: {
      meaning:
        "A restart began for the sources that the message names. If the write alone replaces no pod, this is recorded once the pods are new.",
    },
    ReloadFail: {
      meaning: "The restart failed. The agent tries again.",
      remedy: "See the workload's finding.",
    },
  },
  diagnostics: {
    InvalidPattern: INVALID_PATTERN,
    InvalidCanary: INVALID_CANARY,
    InvalidDuration: INVALID_DURATION,
    InvalidWindow: INVALID_WINDOW,
    OnlyInArguments: ONLY_IN_ARGUMENTS,
    NothingToWatch: {
      meaning:
        "`reloader.stakater.com/auto` covers no source, because no container mounts one or reads one into its environment.",
      remedy: NAME_THE_CONFIG_MAP,
    },
    UnquotedValue: {
      meaning: "The value of a reload annotation is not text, and the API server accepts only text.",
      remedy: "Put the value in quotes.",
    },
    NotTrue: {
      meaning: "The value does not mean true for this key, so the annotation is off.",
      remedy: 'Write `"true"`.',
    },
    NeverRead: {
      meaning: "The annotation is not read on this kind of object, or at this level of it.",
      remedy: "Move it to where the message says.",
    },
    UnknownStrategy: {
      meaning: "`reloader.stakater.com/rollout-strategy` has a value that is taken for `rollout`.",
      remedy: "Write `restart` or `rollout`.",
    },
  },
} as const satisfies ReasonCatalog;

export type ReloadReason = keyof typeof RELOAD_REASONS.findings;
export type ReloadActivityReason = keyof typeof RELOAD_REASONS.activity;
