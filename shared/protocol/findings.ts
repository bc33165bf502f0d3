import * as v from "valibot";
import { ObjectRef, refKey } from "../kube/objects";
import { FINDING_FIELDS, type SourceEffect } from "./finding-fields";
import { Origin } from "./origin";

/** Worst first. */
const FINDING_STATES = ["error", "blocked", "drifted", "pending", "in-sync", "inactive"] as const;
export const FindingState = v.picklist(FINDING_STATES);
export type FindingState = v.InferOutput<typeof FindingState>;

/** What a person can do about a finding. The client does it, with that person's own credentials. */
export type FindingAction = "pause" | "resume" | "retry" | "restart" | "accept" | "promote";

export const Finding = v.object({
  /** Stable for as long as the finding is about the same thing. */
  id: v.string(),
  object: ObjectRef,
  /** `reflect`, `reload`, `rollout`, `trigger`, `observe` or `agent`. */
  feature: v.string(),
  /** An unknown state from a newer agent is read as `error`. */
  state: v.fallback(FindingState, "error"),
  /** A stable code in PascalCase, for scripts and alerts. */
  reason: v.string(),
  /** A few words for a lens or a row: `3 mirrors in sync`. */
  summary: v.string(),
  /** One sentence that a person can act on. */
  message: v.string(),
  /** When the state and the reason last changed. */
  since: v.string(),
  related: v.array(ObjectRef),
  /** The ids of the watchers that this finding depends on. It is only as current as they are. */
  watchers: v.array(v.string()),
  /** The object whose finding summarizes this one, such as a mirror's source. */
  parent: v.optional(ObjectRef),
  /** Who made the object, so that an editor can find the manifest behind it. */
  origin: v.optional(Origin),
  /** Further lines for people, such as each field that differs. Programs read the typed fields. */
  details: v.optional(v.array(v.string())),
  /** An annotation to add to the object's manifest. */
  fix: v.optional(v.object({ key: v.string(), value: v.string() })),
  /** Each is a `FindingAction`, or an unknown one from a newer agent, which a client ignores. */
  actions: v.optional(v.array(v.string())),
  ...FINDING_FIELDS,
});
export type Finding = v.InferOutput<typeof Finding>;

/** What a change to a source would do to the finding's workload. Undefined if the workload does not use it. */
export function effectOf({ effects }: Finding, source: ObjectRef): SourceEffect | undefined {
  return effects?.find((effect) => refKey(effect.source) === refKey(source));
}

export type FindingFields = Pick<Finding, keyof typeof FINDING_FIELDS>;

export function compareStates(a: FindingState, b: FindingState): number {
  return FINDING_STATES.indexOf(a) - FINDING_STATES.indexOf(b);
}

export function worstState(states: Iterable<FindingState>): FindingState {
  let worst: FindingState = "inactive";
  for (const state of states) if (compareStates(state, worst) < 0) worst = state;
  return worst;
}

export function isProblem(state: FindingState): boolean {
  return state === "error" || state === "blocked" || state === "drifted";
}
