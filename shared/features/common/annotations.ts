import type { StringMap } from "../../kube/objects";

export const UNDRIFT_PREFIX = "undrift.dev/";

/** Asks for a resync. The value is any new token, which the agent echoes with its answer. */
export const RESYNC_REQUESTED_AT = "undrift.dev/resync-requested-at";

/** On the control ConfigMap, beside a token: resync this namespace, not every watcher. */
export const RESYNC_NAMESPACE = "undrift.dev/resync-namespace";

/** Stops Undrift's writes. It goes on an object, a Namespace or the control ConfigMap. */
export const PAUSED = "undrift.dev/paused";

/** Holds a rollout between pods. */
export const ROLLOUT_PAUSED = "undrift.dev/rollout-paused";

/** Restarts a rollout that has halted. The value is any new token. */
export const ROLLOUT_RETRY = "undrift.dev/rollout-retry";

/** The ConfigMap, in the agent's namespace, whose annotations address the agent as a whole. */
export const CONTROL_CONFIG_MAP = "undrift-control";

export const LEDGER_SECRET_TYPE = "undrift.dev/ledger";

export function isPaused(annotations: StringMap | undefined): boolean {
  return annotations?.[PAUSED]?.trim().toLowerCase() === "true";
}
