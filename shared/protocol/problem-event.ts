import * as v from "valibot";
import { Finding } from "./findings";
import { ResyncAnswer } from "./messages";

/** The label that marks an Event as a bulletin, and the annotation that holds it as JSON. */
export const PROBLEM_EVENT_KEY = "undrift.dev/bulletin";

export const MAX_PROBLEMS = 5;

const Problem = v.pick(Finding, ["feature", "state", "reason", "summary", "message", "since", "fix"]);
export type Problem = v.InferOutput<typeof Problem>;

/** What an Event says of one object, for people who cannot read the stream. The latest replaces all before. */
export const ProblemEvent = v.object({
  /** An Event's own times are in whole seconds, which cannot put two in order. */
  at: v.pipe(v.string(), v.isoTimestamp()),
  /** Worst first. Empty once they have ended. */
  problems: v.pipe(v.array(Problem), v.maxLength(MAX_PROBLEMS)),
  resync: v.optional(v.pick(ResyncAnswer, ["token", "outcome", "message"])),
});
export type ProblemEvent = v.InferOutput<typeof ProblemEvent>;
