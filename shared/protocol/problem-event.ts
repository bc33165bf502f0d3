import * as v from "valibot";
import { Finding } from "./findings";
import { ResyncAnswer } from "./messages";

/** The key of the label that marks a problem Event, and of the annotation that holds its content as JSON. */
export const PROBLEM_EVENT_KEY = "undrift.dev/bulletin";

export const MAX_PROBLEMS = 5;

const Problem = v.pick(Finding, ["feature", "state", "reason", "summary", "message", "since", "fix"]);
export type Problem = v.InferOutput<typeof Problem>;

/** An object's problems, for users who cannot read the stream. The latest Event replaces all earlier ones. */
export const ProblemEvent = v.object({
  /** An Event's own timestamps are in whole seconds, which is too coarse to order two Events. */
  at: v.pipe(v.string(), v.isoTimestamp()),
  /** Worst first. Empty once they have ended. */
  problems: v.pipe(v.array(Problem), v.maxLength(MAX_PROBLEMS)),
  resync: v.optional(v.pick(ResyncAnswer, ["token", "outcome", "message"])),
});
export type ProblemEvent = v.InferOutput<typeof ProblemEvent>;
