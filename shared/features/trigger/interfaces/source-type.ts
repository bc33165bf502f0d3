import type { EventOrigin } from "../events/event";
import type { SourceEvent } from "../spec/event-source";
import type { Condition } from "../../../protocol/report";
import type { JsonObject } from "../../../util/interpreter/json";
import type { Engine } from "../../../../agent/engine/engine";
import type { AccountClient, TriggerProblem } from "../../../../agent/trigger/argo-objects/account-client";
import type { ArgoMeta } from "../../../../agent/trigger/argo-objects/argo-object";

export type EventOf<Type extends SourceEvent["type"]> = Extract<SourceEvent, { type: Type }>;

/** What the parts of one running EventSource share. */
export interface SourceContext {
  engine: Engine;
  source: ArgoMeta;
  account: AccountClient;
  /** Filters a payload and hands it to the Sensors. Resolves to false if it should be sent again. */
  emit(event: SourceEvent, payload: JsonObject | string, origin?: EventOrigin): Promise<boolean>;
  /** Adds a line to the recent events. */
  note(event: string, text: string): void;
  /** Its finding is out of date. */
  changed(): void;
}

export interface ListenerStatus {
  /** `watching configmaps in shop` */
  activity: string;
  /** Why it gives no events. */
  problem?: Condition;
  /** What is amiss, though events flow. */
  warning?: Condition;
  /** Nothing will announce that the trouble is over, so it must be checked again. */
  retry?: boolean;
  details?: string[];
  watchers?: string[];
}

/** One watch, calendar or webhook port. It is replaced when its part of the spec is edited, and only then. */
export interface SourceListener {
  /** Does whatever is outstanding, and says how things stand. With nothing amiss, it sends no request. */
  sync(): Promise<ListenerStatus>;
  stop(): void;
}

/** `action` completes "Undrift could not". */
export function conditionFor({ state, reason, cause }: TriggerProblem, action: string): Condition {
  return { state, reason, summary: `cannot ${action}`, message: `Undrift could not ${action}: ${cause}.` };
}
