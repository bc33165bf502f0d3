import * as v from "valibot";
import { ObjectRef } from "../../../kube/objects";
import { Roll } from "../../common/replace/roll";
import { GroupHistory } from "./history";
import { UnmappedHistory } from "./unjudged";
import { GroupScaling } from "./unsized";

/** The ledger's record of one owner, under its UID. Every release has to go on reading it. */
export const OwnerRecord = v.object({
  owner: ObjectRef,
  /** The fingerprint of the profile that `histories` was made with. */
  profile: v.string(),
  histories: v.array(GroupHistory),
  unmapped: v.optional(UnmappedHistory),
  /** The last `rollout-restart` token. It is kept, so that removing the annotation restarts nothing. */
  restart: v.optional(v.string()),
  /** The last request from another feature, and those of its pods that are left. */
  request: v.optional(
    v.object({
      token: v.string(),
      cause: v.string(),
      pods: v.array(v.string()),
      sources: v.optional(v.array(ObjectRef)),
    }),
  ),
  /** The objects whose change led to the last eviction. */
  evictedFor: v.optional(v.array(ObjectRef)),
  /** For groups that do not state their size: how many pods each had when the change was seen. */
  counts: v.optional(v.array(v.tuple([v.string(), v.number()]))),
  /** Beside `counts`: what each of those groups has said of scaling. */
  scaling: v.optional(v.array(GroupScaling)),
  /** Its pods belong to it through other objects. */
  indirect: v.optional(v.literal(true)),
  roll: Roll,
});
export type OwnerRecord = v.InferOutput<typeof OwnerRecord>;

/** An owner that makes its pods itself may also generate an exporter or a job. Their pods must never stand in for its own. */
export function makesOwnPods(record: OwnerRecord | undefined): boolean {
  if (!record || record.indirect) return false;
  return record.roll.step !== undefined || record.histories.some(({ pods }) => Object.keys(pods).length > 0);
}
