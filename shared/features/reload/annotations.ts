import type { StringMap } from "../../kube/objects";
import { parseDuration } from "../../util/duration";
import { splitList } from "../../util/text";
import { type MaintenanceWindow, parseWindow } from "../common/maintenance-window";

export const SOURCE_KINDS = ["ConfigMap", "Secret", "SecretProviderClass"] as const;
export type SourceKind = (typeof SOURCE_KINDS)[number];
export type BySourceKind<Value> = Readonly<Record<SourceKind, Value>>;

/** Reloader's keys. Most can be renamed by a flag, so the agent passes its own copy around. */
export interface ReloaderKeys {
  auto: string;
  search: string;
  typedAuto: BySourceKind<string>;
  reload: BySourceKind<string>;
  exclude: BySourceKind<string>;
  match: string;
  ignore: string;
  pausePeriod: string;
  pausedAt: string;
}

export const RELOADER_KEYS: ReloaderKeys = {
  auto: "reloader.stakater.com/auto",
  search: "reloader.stakater.com/search",
  typedAuto: {
    ConfigMap: "configmap.reloader.stakater.com/auto",
    Secret: "secret.reloader.stakater.com/auto",
    SecretProviderClass: "secretproviderclass.reloader.stakater.com/auto",
  },
  reload: {
    ConfigMap: "configmap.reloader.stakater.com/reload",
    Secret: "secret.reloader.stakater.com/reload",
    SecretProviderClass: "secretproviderclass.reloader.stakater.com/reload",
  },
  exclude: {
    ConfigMap: "configmaps.exclude.reloader.stakater.com/reload",
    Secret: "secrets.exclude.reloader.stakater.com/reload",
    SecretProviderClass: "secretproviderclasses.exclude.reloader.stakater.com/reload",
  },
  match: "reloader.stakater.com/match",
  ignore: "reloader.stakater.com/ignore",
  pausePeriod: "deployment.reloader.stakater.com/pause-period",
  pausedAt: "deployment.reloader.stakater.com/paused-at",
};

/** On an Argo Rollout. `restart` sets `spec.restartAt` in place of a stamp. */
export const ROLLOUT_STRATEGY = "reloader.stakater.com/rollout-strategy";

/** The stamp of the `annotations` strategy, on the pod template. */
export const LAST_RELOADED_FROM = "reloader.stakater.com/last-reloaded-from";

/** Written with each restart: a counter, and a keyed digest of the workload's sources. */
export const RELOADED = "undrift.dev/reloaded";

/** Set by a person, to a time. Each new value accepts the workload's pods as they are then. */
export const PODS_ACCEPTED_AT = "undrift.dev/pods-accepted-at";

/** Restart only when a key that the pods use has changed. */
export const RELOAD_USED_KEYS_ONLY = "undrift.dev/reload-used-keys-only";

/** Restart only within this maintenance window. */
export const RELOAD_WINDOW = "undrift.dev/reload-window";

/** On a source: this many workloads take a change before the rest. */
export const RELOAD_CANARY = "undrift.dev/reload-canary";

/** On a source: how long its canaries must stay available. */
export const RELOAD_SOAK = "undrift.dev/reload-soak";

/** On a source: the token from its finding, which lets the change that is held go on. */
export const RELOAD_PROMOTED = "undrift.dev/reload-promoted";

/** A label on a Namespace or a workload. With `true` it is chosen as a canary first, and with `false` last. */
export const RELOAD_FIRST = "undrift.dev/reload-first";

/** What a workload asks for, for one kind of source. */
export interface ReloadRules {
  /** Undefined if neither `auto` key has a value, which leaves the choice to `--auto-reload-all`. */
  auto: boolean | undefined;
  search: boolean;
  /** The entries of the `reload` key. */
  patterns: readonly string[];
  excluded: readonly string[];
}

/** Reloader's annotations on a source. */
export interface SourceAnnotations {
  match: boolean;
  ignore: boolean;
}

export function bySourceKind<Value>(valueFor: (kind: SourceKind) => Value): BySourceKind<Value> {
  return {
    ConfigMap: valueFor("ConfigMap"),
    Secret: valueFor("Secret"),
    SecretProviderClass: valueFor("SecretProviderClass"),
  };
}

/** Go's `ParseBool`, as the `auto` keys are read. Undefined for a value that it refuses. */
export function parseBool(text: string | undefined): boolean | undefined {
  if (/^(1|t|T|true|True|TRUE)$/.test(text ?? "")) return true;
  return /^(0|f|F|false|False|FALSE)$/.test(text ?? "") ? false : undefined;
}

/** The four keys that are read together: all on the workload, or else all on its pod template. */
export function optInKeys(keys: ReloaderKeys, kind: SourceKind): string[] {
  return [keys.auto, keys.search, keys.typedAuto[kind], keys.reload[kind]];
}

/** Whether the opt-in keys for this kind of source are read on the workload's own metadata. */
export function readsOwnLevel(own: StringMap, keys: ReloaderKeys, kind: SourceKind): boolean {
  return optInKeys(keys, kind).some((key) => own[key] !== undefined);
}

/** Every key that a person puts on a workload. */
export function workloadKeys(keys: ReloaderKeys): string[] {
  return [...new Set(SOURCE_KINDS.flatMap((kind) => optInKeys(keys, kind))), ...ownLevelKeys(keys)];
}

/** The keys that are never read on a pod template. */
export function ownLevelKeys(keys: ReloaderKeys): string[] {
  const ours = [RELOAD_USED_KEYS_ONLY, RELOAD_WINDOW];
  return [...Object.values(keys.exclude), keys.pausePeriod, ROLLOUT_STRATEGY, ...ours];
}

export function readRules(
  own: StringMap,
  template: StringMap,
  keys: ReloaderKeys,
): BySourceKind<ReloadRules> {
  return bySourceKind((kind) => {
    const level = readsOwnLevel(own, keys, kind) ? own : template;
    const autos = [level[keys.auto], level[keys.typedAuto[kind]]].filter(Boolean);
    return {
      auto: autos.length > 0 ? autos.some(parseBool) : undefined,
      search: level[keys.search] === "true",
      patterns: splitList(level[keys.reload[kind]] ?? ""),
      excluded: splitList(own[keys.exclude[kind]] ?? ""),
    };
  });
}

export function readSourceAnnotations(annotations: StringMap, keys: ReloaderKeys): SourceAnnotations {
  return { match: annotations[keys.match] === "true", ignore: annotations[keys.ignore] === "true" };
}

/** In milliseconds, and 0 for no pause. Undefined if the value is not a duration. */
export function parsePausePeriod(text: string | undefined): number | undefined {
  const ms = text ? parseDuration(text) : 0;
  return ms === undefined ? undefined : Math.max(0, ms);
}

export type ReloadWindow = MaintenanceWindow & { text: string };

/** Undefined if there is none. */
export function parseReloadWindow(text: string): ReloadWindow | { problem: string } | undefined {
  if (text.trim() === "") return undefined;
  const window = parseWindow(text);
  return "problem" in window ? window : { ...window, text: text.trim() };
}
