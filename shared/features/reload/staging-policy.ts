import type { StringMap } from "../../kube/objects";
import { parseDuration } from "../../util/duration";
import { parseBool, RELOAD_CANARY, RELOAD_FIRST, RELOAD_PROMOTED, RELOAD_SOAK } from "./annotations";
import { invalidCanary, invalidDuration } from "./problems";

/** How a change to a source is staged. With no canaries, it is not. */
export interface StagingPolicy {
  canaries: number;
  soakMs: number;
}

/** What a source's own annotations say. A field is undefined where the agent's flag decides. */
export interface StagingAnnotations extends Partial<StagingPolicy> {
  /** The token of the last promotion. */
  promoted?: string;
  problems: { reason: "InvalidCanary" | "InvalidDuration"; key: string; message: string }[];
}

/** Undefined if the source has none of them. */
export function readStaging(annotations: StringMap): StagingAnnotations | undefined {
  const [canary, soak, promoted] = [RELOAD_CANARY, RELOAD_SOAK, RELOAD_PROMOTED].map(
    (key) => annotations[key]?.trim() || undefined,
  );
  if (!canary && !soak && !promoted) return undefined;

  const staging: StagingAnnotations = { promoted, problems: [] };
  if (canary) {
    const canaries = parseCanaries(canary);
    // Whoever wrote it wanted a canary, so a mistake must not restart every workload at once.
    staging.canaries = canaries ?? 1;
    if (canaries === undefined)
      staging.problems.push({ reason: "InvalidCanary", key: RELOAD_CANARY, message: invalidCanary(canary) });
  }
  if (soak) {
    const ms = parseDuration(soak) ?? -1;
    const message = invalidDuration(RELOAD_SOAK, soak);
    if (ms >= 0) staging.soakMs = ms;
    else staging.problems.push({ reason: "InvalidDuration", key: RELOAD_SOAK, message });
  }
  return staging;
}

export function parseCanaries(text: string): number | undefined {
  return /^\d{1,6}$/.test(text) ? Number(text) : undefined;
}

export function policyOf(own: StagingAnnotations | undefined, defaults: StagingPolicy): StagingPolicy {
  return { canaries: own?.canaries ?? defaults.canaries, soakMs: own?.soakMs ?? defaults.soakMs };
}

/** The label `undrift.dev/reload-first` of a namespace or a workload. */
export function goesFirst(labels: StringMap | undefined): boolean | undefined {
  return parseBool(labels?.[RELOAD_FIRST]);
}
