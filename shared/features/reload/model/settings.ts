import type { Selector } from "../../../kube/selector";
import type { WorkloadKind } from "../../../kube/workloads";
import type { BySourceKind, ReloaderKeys, ReloadWindow } from "../annotations";
import type { StagingPolicy } from "../staging-policy";

export const STRATEGIES = ["env-vars", "annotations", "opaque"] as const;
export type ReloadStrategy = (typeof STRATEGIES)[number];

/** `Owner` stands for every custom resource whose operator makes bare pods. */
export type ReloadTargetKind = WorkloadKind | "Owner";

/** The values of reload's flags. */
export interface ReloadSettings {
  keys: ReloaderKeys;
  strategy: ReloadStrategy;
  autoReloadAll: boolean;
  onCreate: boolean;
  onDelete: boolean;
  usedKeysOnly: boolean;
  /** Whether the agent watches each kind of source. */
  follows: BySourceKind<boolean>;
  /** For each kind of workload that is never restarted, the flag that is the cause. It completes "because". */
  kindsOff: Partial<Record<ReloadTargetKind, string>>;
  ignoredNamespaces: readonly string[];
  /** The globs of `--reflect-excluded-namespaces`. */
  unmirroredNamespaces: readonly string[];
  namespaceSelector: Selector;
  sourceSelector: Selector;
  webhook: URL | undefined;
  window: ReloadWindow | undefined;
  debounceMs: number;
  rate: number;
  maxRolling: number;
  stallAfterMs: number;
  /** For a source whose annotations do not say otherwise. */
  staging: StagingPolicy;
}
