import type { Marker } from "../../../shared/features/reload/model/marker";
import type { WorkloadProgress } from "../../../shared/features/reload/model/progress";
import type { Stamp } from "../../../shared/features/reload/model/stamps";
import { STAMP_MANAGER, type Workload } from "../../../shared/features/reload/model/workload";
import type { ObjectRef } from "../../../shared/kube/objects";
import type { Condition } from "../../../shared/protocol/report";
import type { ReconcileResult } from "../../engine/controller";
import type { WriteResult } from "../../engine/write/write-result";
import type { Write } from "../../engine/write/writer";

export interface RestartRequest {
  workload: Workload;
  /** The value for `undrift.dev/reloaded`. */
  marker: string;
  stamps: readonly Stamp[];
}

/** One way to give a workload new pods. When and why is decided elsewhere, the same for all of them. */
export interface Restarter {
  /** Whether the stamps go on the workload's own template, where others can remove them. */
  readonly stampsTemplate: boolean;
  /** The write that begins the restart must also record the marker, where `marker` will find it. */
  restart(order: RestartRequest): Promise<WriteResult>;
  /** The last marker that reached the cluster. By default, the one on the workload. */
  marker?(workload: Workload): Marker | undefined;
  /** How far the last restart has come. By default, what the workload's status says. */
  progress?(workload: Workload): WorkloadProgress;
  /** Why a change needs no restart now. The change is then passed over. */
  declines?(workload: Workload): Condition | undefined;
}

/** Picks the restarters of one kind of workload. */
export interface Restarters {
  for(workload: Workload): Restarter;
  /** Finishes a restart that was cut short. With an outcome, nothing else is done for the workload. */
  recover?(workload: ObjectRef): Promise<ReconcileResult | undefined>;
}

/** For an operator's bare pods, which are reloaded by eviction or not at all. */
export const NO_TEMPLATE: Restarters = {
  for: () => ({
    stampsTemplate: false,
    restart: () => Promise.reject(new Error("there is no template to stamp")),
  }),
};

/** What every write to a workload has in common. The version makes a repeated write harmless. */
export function writeTo({ meta }: Workload): Pick<Write, "target" | "cause" | "expect" | "query"> {
  const { uid, resourceVersion } = meta;
  return {
    target: meta,
    cause: meta,
    expect: { uid, resourceVersion },
    query: { fieldManager: STAMP_MANAGER },
  };
}

/** RFC 3339 in whole seconds, as Go writes it. */
export function timestamp(now: number): string {
  return new Date(now).toISOString().replace(/\.\d+/, "");
}
