import type { ObjectRef } from "../../../kube/objects";
import type { Condition } from "../../common/report";
import type { ConfigDependency } from "../model/dependency-index";
import type { Workload } from "../model/workload";
import { failsInMs } from "../plan/availability";
import type { ReloadInput, ReloadStatus } from "../plan/plan";
import { changeIdOf } from "../plan/update-record";

/** A workload that a change to a source restarts, directly or through mirrors. */
export interface Member {
  workload: ObjectRef;
  /** Its key in the ledger. */
  key: string;
  /** `namespace/name` of the mirror that it uses. Undefined if it uses the source itself. */
  mirror: string | undefined;
  /** The label `undrift.dev/reload-first` on its namespace, and on itself. */
  first: readonly [namespace: boolean | undefined, workload: boolean | undefined];
  mayBeCanary: boolean;
  /** Undefined until the workload has been reconciled. */
  state: MemberState | undefined;
}

/** Where a workload stood with one source at its last reconcile. */
export interface MemberState {
  /** The id of the change that had reached it. While its mirror is behind, that is not the source's last. */
  change: string;
  /** It must be restarted for that change. */
  due: boolean;
  /** Its last restart was for that change. */
  restarted: boolean;
  /** Its last restart was for this source, and is not known to have succeeded. */
  unproven: boolean;
  /** `failed` is judged by its last reload, whatever that was for. */
  health: "available" | "unavailable" | "failed";
  availableSince: number | undefined;
  /** Something else than this stage keeps its restart from beginning, such as a pause or a window. */
  postponed: boolean;
  heldByStalls: boolean;
}

/** These waits end within moments, or are the stage's own. */
const PASSING_WAITS: readonly Condition["reason"][] = [
  "AwaitingCanary",
  "AwaitingMirror",
  "Conflict",
  "HeldByCanary",
  "Queued",
  "RestartDue",
  "SourceKeepsChanging",
  "Superseded",
  "Throttled",
];

/** A canary must replace running pods when it is restarted. Otherwise its availability proves nothing. */
export function mayBeCanary(workload: Workload): boolean {
  const { kind, replicas, suspended, pausedAt, optedInToRollout } = workload;
  if (kind === "Owner") return optedInToRollout;
  if (!replicas || replicas.wanted === 0) return false;
  return (optedInToRollout || !replicas.onDelete) && (!suspended || pausedAt !== undefined);
}

/** `wait` is the reason why the workload's restart has not begun. */
export function memberStateOf(
  dependency: ConfigDependency,
  input: Pick<ReloadInput, "workload" | "now">,
  status: ReloadStatus,
  wait: Condition["reason"] | undefined,
): MemberState {
  const { last } = status.record;
  const change = changeIdOf(dependency, input.workload.meta.namespace);
  const health = healthOf(input, status);
  return {
    change,
    due: status.due.some(({ key }) => key === dependency.key),
    restarted: last?.changes?.includes(change) ?? false,
    unproven:
      (last?.causes.includes(dependency.key) ?? false) &&
      (last?.phase !== "done" || last.unavailableAt !== undefined),
    health,
    availableSince: health === "available" ? last?.rolledOut?.at : undefined,
    postponed: wait !== undefined && !PASSING_WAITS.includes(wait),
    heldByStalls: wait === "HeldAfterStalls",
  };
}

function healthOf(
  { workload, now }: Pick<ReloadInput, "workload" | "now">,
  { record: { last }, progress }: ReloadStatus,
): MemberState["health"] {
  if (last?.phase === "undone" || failsInMs(last, workload, now) === 0) return "failed";
  if (last?.phase === "rolling") {
    const needsPerson = progress.state === "waiting" && workload.pausedAt === undefined;
    return progress.state === "stalled" || needsPerson ? "failed" : "unavailable";
  }
  const { wanted = 0, available = 0 } = workload.replicas ?? {};
  // Pods that a scale-up has only just asked for are not missing.
  return available < Math.min(wanted, last?.rolledOut?.pods ?? wanted) ? "unavailable" : "available";
}
