import { OWN_ANNOTATIONS } from "../../kube/objects";
import { readAnnotations, readPodSpec } from "../../kube/pod-template";
import { isWorkloadKind, lacksConfigTrigger, podTemplatePath } from "../../kube/workloads";
import { type Path, valueAt } from "../../util/values";
import type { Lint, LintRule } from "../common/lint";
import {
  RELOADER_KEYS as KEYS,
  parseBool,
  readRules,
  readsOwnLevel,
  SOURCE_KINDS,
  workloadKeys,
} from "./annotations";
import { configMapsInArguments } from "./arguments";
import { referencesOf } from "./references";
import { findUnwatched, NOTHING_TO_WATCH } from "./unwatched";

const WORKLOAD_KEYS = workloadKeys(KEYS);

/**
 * Finds a workload whose annotations restart nothing. An overlay may add volumes or annotations later, so most
 * of these are hints.
 */
export const lintReloadEffect: LintRule = (manifest) => {
  if (!isWorkloadKind(manifest.kind)) return [];
  const templatePath = podTemplatePath(manifest);
  const innerPath = [...(templatePath ?? ["spec", "template"]), ...OWN_ANNOTATIONS];
  const own = readAnnotations(valueAt(manifest, OWN_ANNOTATIONS));
  const inner = readAnnotations(valueAt(manifest, innerPath));
  const firstKey = WORKLOAD_KEYS.find((key) => key in own || key in inner);
  if (!firstKey) return [];
  const noEffect = (message: string, severity: Lint["severity"] = "hint"): Lint[] => [
    {
      path: [...(firstKey in own ? OWN_ANNOTATIONS : innerPath), firstKey],
      severity,
      code: "NoEffect",
      message,
    },
  ];

  if (!templatePath) {
    const message =
      "No change restarts it, because it has no pod template and its workloadRef names no Deployment.";
    const reference = valueAt(manifest, ["spec", "workloadRef"]);
    return reference && valueAt(reference, ["kind"]) !== "Deployment" ? noEffect(message, "warning") : [];
  }
  if (manifest.kind === "DeploymentConfig" && lacksConfigTrigger(manifest.spec))
    return noEffect("No change restarts it, because spec.triggers has no ConfigChange.", "warning");
  const rules = readRules(own, inner, KEYS);
  const askingKind =
    SOURCE_KINDS.find((kind) => rules[kind].auto) ?? SOURCE_KINDS.find((kind) => rules[kind].search);
  const pod = readPodSpec(valueAt(manifest, [...templatePath, "spec"]));
  const references = referencesOf(pod);
  const watches = SOURCE_KINDS.some((kind) => {
    const { auto, search, patterns, excluded } = rules[kind];
    const used = auto || search ? references.filter((one) => one.kind === kind).map(({ name }) => name) : [];
    return [...patterns, ...used].some((name) => !excluded.includes(name));
  });

  if (askingKind) {
    const [level, block] = readsOwnLevel(own, KEYS, askingKind) ? [own, OWN_ANNOTATIONS] : [inner, innerPath];
    const key = [KEYS.auto, KEYS.typedAuto[askingKind]].find((each) => parseBool(level[each])) ?? KEYS.search;
    const path: Path = [...block, key];
    const namespace = valueAt(manifest, ["metadata", "namespace"]);
    const mentions = configMapsInArguments(pod, typeof namespace === "string" ? namespace : undefined);
    const unwatched = findUnwatched(mentions, references, rules.ConfigMap, KEYS);
    const code = watches ? "OnlyInArguments" : "NothingToWatch";
    if (unwatched)
      return [{ path, severity: "warning", code, message: unwatched.message, fix: unwatched.fix }];
    const message = key === KEYS.search ? NOTHING_TO_WATCH.replace("auto", "search") : NOTHING_TO_WATCH;
    if (!watches) return [{ path, severity: "hint", code, message }];
  }
  if (watches) {
    const isSuspended = manifest.kind === "CronJob" && valueAt(manifest, ["spec", "suspend"]) === true;
    return isSuspended ? noEffect("A change starts no Job while the CronJob is suspended.") : [];
  }
  if (SOURCE_KINDS.some((kind) => rules[kind].patterns.length > 0))
    return noEffect("No change restarts it, because every source that it names is also excluded.");
  // A switch that has a value is either turned off on purpose, or has a diagnostic of its own.
  const hasSwitch = [KEYS.auto, KEYS.search, ...Object.values(KEYS.typedAuto)].some((key) =>
    (own[key] ?? inner[key])?.trim(),
  );
  return hasSwitch ? [] : noEffect(`None of its annotations asks for restarts. Set ${KEYS.auto}: "true".`);
};
