import {
  type AnnotationHelpRow,
  EXAMPLE_WINDOW,
  type FeatureDefinition,
  PATTERN_LIST_HELP,
  readOn,
} from "../common/definition";
import {
  RELOADER_KEYS as KEYS,
  LAST_RELOADED_FROM,
  optInKeys,
  ownLevelKeys,
  PODS_ACCEPTED_AT,
  RELOAD_CANARY,
  RELOAD_PROMOTED,
  RELOAD_SOAK,
  RELOAD_USED_KEYS_ONLY,
  RELOAD_WINDOW,
  RELOADED,
  ROLLOUT_STRATEGY,
  readsOwnLevel,
  SOURCE_KINDS,
  workloadKeys,
} from "./annotations";
import { lintReloader } from "./lint";
import { lintReloadEffect } from "./lint-effect";

export const reload: FeatureDefinition = {
  name: "reload",
  title: "Reloads",
  keyPrefixes: ["reloader.stakater.com/", RELOAD_CANARY, RELOAD_SOAK],
  actsOnWorkloads: true,
  lint: (manifest) => [...lintReloader(manifest), ...lintReloadEffect(manifest)],
  lintAnnotations: (annotations) => lintReloader({ metadata: { annotations } }),
  keysReadOn: { workload: workloadKeys(KEYS), workloadMetadataOnly: ownLevelKeys(KEYS) },

  // With an opt-in key on the workload, Reloader stops reading those on the pod template.
  belongsOnPodTemplate(key, workloadAnnotations) {
    const kind = SOURCE_KINDS.find((each) => optInKeys(KEYS, each).includes(key));
    return kind !== undefined && !readsOwnLevel(workloadAnnotations, KEYS, kind);
  },

  annotations: [
    ...readOn("a source Secret or ConfigMap", [
      [KEYS.match, `Restarts the workloads that use this object and have ${KEYS.search}.`, "true"],
      [KEYS.ignore, "A change to this object restarts nothing.", "true"],
      [
        RELOAD_CANARY,
        "This many workloads take a change first. The rest follow if those stay available.",
        "1",
      ],
      [RELOAD_SOAK, "How long the canaries must stay available before the rest follow.", "60s"],
      [RELOAD_PROMOTED, "Lets the change that is held go on to all workloads. `undrift promote` sets it."],
    ]),
    ...readOn("a workload, or else its pod template", [
      [KEYS.auto, "Restarts the workload when a ConfigMap or Secret that its pods use changes.", "true"],
      [
        KEYS.search,
        `Restarts the workload for the sources that its pods use and that have ${KEYS.match}.`,
        "true",
      ],
      ...SOURCE_KINDS.flatMap((kind): AnnotationHelpRow[] => [
        [KEYS.typedAuto[kind], `Restarts the workload when a ${kind} that its pods use changes.`, "true"],
        [
          KEYS.reload[kind],
          `Restarts the workload when such a ${kind} changes, used or not. ${PATTERN_LIST_HELP}`,
          "name",
        ],
      ]),
    ]),
    ...readOn("a workload's own metadata", [
      ...SOURCE_KINDS.map(
        (kind): AnnotationHelpRow => [
          KEYS.exclude[kind],
          `Names each ${kind} that restarts nothing, with commas between.`,
          "name",
        ],
      ),
      [RELOAD_USED_KEYS_ONLY, "Restarts only when a key that the pods use has changed.", "true"],
      [RELOAD_WINDOW, "Restarts only within this maintenance window.", EXAMPLE_WINDOW],
      [
        PODS_ACCEPTED_AT,
        "Any new value accepts pods that are older than their config. `undrift accept` sets it.",
      ],
      [RELOADED, "Records the last restart, so that none is repeated or lost."],
    ]),
    ...readOn("a Deployment's own metadata", [
      [KEYS.pausePeriod, "Pauses the rollout for this long, to gather changes.", "90s"],
      [KEYS.pausedAt, "When the pause period began."],
    ]),
    ...readOn("an Argo Rollout", [
      [ROLLOUT_STRATEGY, "With restart, sets spec.restartAt and leaves the template alone.", "restart"],
    ]),
    ...readOn("a pod template", [[LAST_RELOADED_FROM, "Names the source that caused the last restart."]]),
  ],
};
