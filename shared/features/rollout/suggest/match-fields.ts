import { extendPath, stepsOf, valueAtPath } from "../../../kube/field-path";
import type { KubeObject } from "../../../kube/objects";
import { isRecord } from "../../../util/values";
import { flatten, type Leaves } from "../leaves";
import { leavesIn } from "../model/owned-pod";
import type { ProfileInput } from "../profile";

type Field = NonNullable<ProfileInput["fields"]>[number];

/** Where the parts of an owner's spec were found in its pods. */
export interface FieldMatches {
  fields: Field[];
  secrets: string[];
  configMaps: string[];
  /** The paths that were found nowhere. */
  unmatched: string[];
}

const POD_FIELDS =
  "nodeSelector tolerations affinity topologySpreadConstraints volumes initContainers containers imagePullSecrets securityContext priorityClassName serviceAccountName schedulerName hostAliases terminationGracePeriodSeconds";
const CONTAINER_FIELDS =
  "resources image imagePullPolicy envFrom env volumeMounts securityContext command args livenessProbe readinessProbe startupProbe lifecycle";
const MAX_DEPTH = 6;
/** A shorter value turns up in a pod's arguments by chance. */
const MIN_TEXT_LENGTH = 3;

/** A field of the spec, and a place in the pods that it may go to. */
interface Candidate {
  from: string;
  to: string;
  /** How well the values agree, from 0 to 1. */
  score: number;
}

/** Finds each field by its name and its value. The pods may be outdated, so a few fields go by their name alone. */
export function matchFields(
  owner: KubeObject,
  pods: readonly KubeObject[],
  skipped: readonly string[],
): FieldMatches {
  const bodies = pods.flatMap(({ metadata, spec }) => leavesIn({ metadata, spec }) ?? []);
  const containers = [valueAtPath(pods[0], "spec.containers")]
    .flat()
    .map((one) => String(valueAtPath(one, "name")));
  const matches: FieldMatches = { fields: [], secrets: [], configMaps: [], unmatched: [] };
  const taken = new Set<string>();
  const podSpecs = JSON.stringify(pods.map(({ spec }) => spec));
  const namesAfter = (pattern: RegExp) =>
    new Set<unknown>(Array.from(podSpecs.matchAll(pattern), ([, name]) => name));
  const secrets = namesAfter(/"(?:secretName|secret\w*":\{[^{}]*?"name)":"([^"]+)"/g);
  const configMaps = namesAfter(/"configMap\w*":\{[^{}]*?"name":"([^"]+)"/g);

  const map = ({ from, to }: Candidate): void => {
    taken.add(to);
    const rule = to.endsWith(".resources") ? "resources" : "subset";
    matches.fields.push({ from, to: to.replace(`[${owner.metadata.name}-`, "[{name}-"), rule });
  };
  const doubtful: Candidate[] = [];
  const visit = (value: unknown, from: string): void => {
    if (skipped.includes(from) || flatten(value, { steps: [], source: from }).size === 0) return;
    const [best] = placesFor(from, value, containers)
      .map((to) => ({ from, to, score: Math.max(0, ...bodies.map((pod) => agreement(value, to, pod))) }))
      .sort((a, b) => b.score - a.score);
    if (best && best.score > 0) map(best);
    else if (best && isSureByName(from, value)) doubtful.push(best);
    else if (isRecord(value) && stepsOf(from).length < MAX_DEPTH)
      for (const [key, child] of Object.entries(value)) visit(child, extendPath(from, key));
    else if (secrets.has(value)) matches.secrets.push(from);
    else if (configMaps.has(value)) matches.configMaps.push(from);
    else if (isInArguments(value, pods)) matches.fields.push({ from, rule: "hash" });
    else matches.unmatched.push(from);
  };
  for (const [key, value] of Object.entries(isRecord(owner.spec) ? owner.spec : {}))
    visit(value, extendPath("spec", key));

  // Of `spec.resources` and `spec.backup.resources`, the first is more likely the pods'.
  for (const candidate of doubtful.sort((a, b) => stepsOf(a.from).length - stepsOf(b.from).length)) {
    if (taken.has(candidate.to)) matches.unmatched.push(candidate.from);
    else map(candidate);
  }
  for (const from of [...matches.secrets, ...matches.configMaps]) matches.fields.push({ from, rule: "hash" });
  // A later field overwrites an earlier one, so the more exact places have to come later.
  const depthOf = (field: Field): number => ("to" in field ? stepsOf(field.to).length : MAX_DEPTH);
  matches.fields.sort((a, b) => depthOf(a) - depthOf(b));
  return matches;
}

/** The places whose name ends the field's, as `env` ends `natsEnv`. The likeliest come first. */
function placesFor(from: string, value: unknown, containers: readonly string[]): string[] {
  const steps = stepsOf(from);
  const key =
    steps
      .at(-1)
      ?.toLowerCase()
      .replace(/^imagename$/, "image") ?? "";
  if (key === "spec" && Array.isArray(valueAtPath(value, "containers"))) return ["spec"];
  const named = (names: string): string[] =>
    names.split(" ").filter((name) => key.endsWith(name.toLowerCase()));
  const isMentioned = (name: string): number => Number(steps.includes(name));
  return [
    ...containers
      .toSorted((a, b) => isMentioned(b) - isMentioned(a))
      .flatMap((container) => named(CONTAINER_FIELDS).map((name) => `spec.containers[${container}].${name}`)),
    ...named(POD_FIELDS).map((name) => `spec.${name}`),
    ...named("labels annotations").map((name) => `metadata.${name}`),
  ];
}

/** The share of the value's leaves that the pod has at this place. */
function agreement(value: unknown, to: string, pod: Leaves): number {
  const leaves = [...flatten(value, { steps: stepsOf(to), source: to })];
  return leaves.filter(([key, leaf]) => pod.get(key)?.value === leaf.value).length / leaves.length;
}

/** Whether a field is the pods' although none of its values is in them, because it has been changed. */
function isSureByName(from: string, value: unknown): boolean {
  const [key = "", ...parents] = stepsOf(from).toReversed();
  const isAboutPods = parents.length === 1 || parents.some((step) => /^(pod|template$)/i.test(step));
  if (key === "resources") return isAboutPods && /"(cpu|memory)":/.test(JSON.stringify(value));
  if (/^image(Name)?$/.test(key)) return isAboutPods && typeof value === "string";
  return isAboutPods && /^(env|envFrom|nodeSelector|tolerations|podLabels|podAnnotations)$/.test(key);
}

function isInArguments(value: unknown, pods: readonly KubeObject[]): boolean {
  const containers = pods.flatMap((pod) => valueAtPath(pod, "spec.containers") ?? []);
  const words = containers
    .flatMap((container) => ["command", "args", "env"].flatMap((list) => valueAtPath(container, list) ?? []))
    .flatMap((item) => String(isRecord(item) ? item.value : item).split(/[\s=]/));
  return [value]
    .flat()
    .some(
      (one) =>
        typeof one !== "boolean" && String(one).length >= MIN_TEXT_LENGTH && words.includes(String(one)),
    );
}
