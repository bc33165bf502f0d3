import * as undrift from "./common/annotations";
import * as reflector from "./reflect/annotations";
import * as reloader from "./reload/annotations";
import * as rollout from "./rollout/annotations";

/** What a person needs to know of one annotation. */
export interface AnnotationHelp {
  key: string;
  /** Completes "Read on". */
  on: string;
  meaning: string;
  /** A value to start from. Absent for a key that only programs write. */
  example?: string;
}

type Row = [key: string, meaning: string, example?: string];

const KEYS = reloader.RELOADER_KEYS;
const WINDOW = "Sat,Sun 22:00-04:00 Europe/Berlin";
const PATTERNS = "Regular expressions for whole names, with commas between.";
const WILDCARDS = "Commas go between them, and * stands for any text.";

function readOn(on: string, rows: Row[]): AnnotationHelp[] {
  return rows.map(([key, meaning, example]) => ({ key, on, meaning, example }));
}

/** Every annotation that Undrift reads or writes. */
export const ANNOTATIONS: readonly AnnotationHelp[] = [
  ...readOn("a source Secret or ConfigMap", [
    [reflector.ALLOWED, "Allows mirrors of this object in other namespaces.", "true"],
    [reflector.ALLOWED_NAMESPACES, `Where a mirror may be. ${PATTERNS}`, "shop,team-.*"],
    [reflector.ALLOWED_SELECTOR, "Where a mirror may be, as a selector of namespace labels.", "env=prod"],
    [reflector.AUTO_ENABLED, "Makes the mirrors automatically. It needs reflection-allowed.", "true"],
    [reflector.AUTO_NAMESPACES, `Which allowed namespaces get a mirror. ${PATTERNS}`, "shop,team-.*"],
    [reflector.AUTO_SELECTOR, "Which allowed namespaces get a mirror, as a selector of labels.", "env=prod"],
    [reflector.REFLECT_KEYS, `Copies only these data keys. ${WILDCARDS}`, "ca.crt"],
    [reflector.REFLECT_LABELS, `Copies these labels too. ${WILDCARDS}`, "app.kubernetes.io/*"],
    [reflector.REFLECT_ANNOTATIONS, `Copies these annotations too. ${WILDCARDS}`, "example.com/*"],
    [KEYS.match, `Restarts the workloads that use this object and have ${KEYS.search}.`, "true"],
    [KEYS.ignore, "A change to this object restarts nothing.", "true"],
  ]),
  ...readOn("a mirror", [
    [reflector.REFLECTS, "Keeps this object's data equal to that of NAMESPACE/NAME.", "platform/database"],
    [reflector.AUTO_REFLECTS, "Marks an automatic mirror, which is deleted with its source."],
    [reflector.REFLECTED_VERSION, "The version of the source that was last copied."],
    [reflector.REFLECTED_AT, "When the source was last copied."],
    [reflector.REFLECTED_METADATA, "The labels and annotations that were copied."],
  ]),
  ...readOn("a workload, or else its pod template", [
    [KEYS.auto, "Restarts the workload when a ConfigMap or Secret that its pods use changes.", "true"],
    [
      KEYS.search,
      `Restarts the workload for the sources that its pods use and that have ${KEYS.match}.`,
      "true",
    ],
    ...reloader.SOURCE_KINDS.flatMap((kind): Row[] => [
      [KEYS.typedAuto[kind], `Restarts the workload when a ${kind} that its pods use changes.`, "true"],
      [
        KEYS.reload[kind],
        `Restarts the workload when such a ${kind} changes, used or not. ${PATTERNS}`,
        "name",
      ],
    ]),
  ]),
  ...readOn("a workload's own metadata", [
    ...reloader.SOURCE_KINDS.map(
      (kind): Row => [
        KEYS.exclude[kind],
        `Names each ${kind} that restarts nothing, with commas between.`,
        "name",
      ],
    ),
    [reloader.RELOAD_USED_KEYS_ONLY, "Restarts only when a key that the pods use has changed.", "true"],
    [reloader.RELOAD_WINDOW, "Restarts only within this maintenance window.", WINDOW],
    [reloader.RELOADED, "Records the last restart, so that none is repeated or lost."],
  ]),
  ...readOn("a Deployment's own metadata", [
    [KEYS.pausePeriod, "Pauses the rollout for this long, to gather changes.", "90s"],
    [KEYS.pausedAt, "When the pause period began."],
  ]),
  ...readOn("an Argo Rollout", [
    [
      reloader.ROLLOUT_STRATEGY,
      "With restart, sets spec.restartAt and leaves the template alone.",
      "restart",
    ],
  ]),
  ...readOn("a pod template", [
    [reloader.LAST_RELOADED_FROM, "Names the source that caused the last restart."],
  ]),
  ...readOn("the object that owns the pods", [
    [rollout.ROLLOUT, "Lets Undrift evict outdated pods, one at a time.", "true"],
    [undrift.ROLLOUT_PAUSED, "Finishes the open step of a rollout and starts no other.", "true"],
    [rollout.ROLLOUT_ALLOW_DOWNTIME, "Rolls an owner or a group of one pod.", "true"],
    [rollout.ROLLOUT_WINDOW, "Rolls only within this maintenance window.", WINDOW],
    [rollout.ROLLOUT_LEADER, "A label selector for the pod that goes last.", "role=primary"],
    [
      rollout.ROLLOUT_IGNORE,
      "Paths in the owner that are never drift, with commas between.",
      "spec.pod.labels",
    ],
    [undrift.ROLLOUT_RETRY, "Any new token lifts a halt.", "1"],
    [rollout.ROLLOUT_RESTART, "Any new token outdates every pod.", "1"],
  ]),
  ...readOn(`an object, a Namespace or the ConfigMap ${undrift.CONTROL_CONFIG_MAP}`, [
    [undrift.PAUSED, "Stops Undrift's writes there at once. Findings go on.", "true"],
  ]),
  ...readOn(`a live object or the ConfigMap ${undrift.CONTROL_CONFIG_MAP}`, [
    [undrift.RESYNC_REQUESTED_AT, "Any new token asks for a resync."],
    [undrift.RESYNC_NAMESPACE, "Limits the agent's resync to one namespace."],
  ]),
];

export function helpFor(key: string): AnnotationHelp | undefined {
  return ANNOTATIONS.find((help) => help.key === key);
}
