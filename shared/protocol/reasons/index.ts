import { ANNOTATION_REASONS } from "./annotations";
import type { ReasonCatalog } from "./catalog";
import { COMMON_REASONS } from "./common";
import { OBSERVE_REASONS } from "./observe";
import { REFLECT_REASONS } from "./reflect";
import { RELOAD_REASONS } from "./reload";
import { ROLLOUT_REASONS } from "./rollout";
import { TRIGGER_REASONS } from "./trigger";

/** By feature. A finding of any feature can also have a reason of `common` or `observe`. */
export const REASON_CATALOGS = {
  reflect: REFLECT_REASONS,
  reload: RELOAD_REASONS,
  rollout: ROLLOUT_REASONS,
  trigger: TRIGGER_REASONS,
  common: COMMON_REASONS,
  observe: OBSERVE_REASONS,
  annotations: ANNOTATION_REASONS,
} as const satisfies Record<string, ReasonCatalog>;

type Catalogs = typeof REASON_CATALOGS;
type CodesIn<Section extends keyof ReasonCatalog> = {
  [Name in keyof Catalogs]: Catalogs[Name] extends Record<Section, infer Codes> ? keyof Codes : never;
}[keyof Catalogs];

/** Every reason that this agent gives a finding. A client must also expect others, from a newer agent. */
export type Reason = CodesIn<"findings">;

/** An Event about a problem has the reason of its finding. */
export type EventReason = Reason | CodesIn<"events">;

/** Every code of a diagnostic, in `undrift check` and the editor. */
export type DiagnosticCode = CodesIn<"diagnostics">;
