import * as v from "valibot";
import { ObjectRef } from "../../shared/kube/objects";

/** The argument that a lens or a tree row passes to a command. */
export const ObjectArgument = v.object({
  object: ObjectRef,
  /** The context in which the object was seen. A command never acts in another. */
  context: v.optional(v.string()),
  /** The match with the manifest is a guess, so a write must be confirmed. */
  guessed: v.optional(v.boolean()),
  /** The features that the manifest asks for, to explain why there is no finding. */
  features: v.optional(v.array(v.string())),
});
export type ObjectArgument = v.InferOutput<typeof ObjectArgument>;
