import type { MirrorContent } from "../../shared/features/reflect/content";
import { mirrorBody } from "../../shared/features/reflect/mirror-body";
import type { CopyAction } from "../../shared/features/reflect/plan-mirror";
import type { Mirror } from "../../shared/features/reflect/projection";
import type { ObjectRef } from "../../shared/kube/objects";
import type { Write } from "../engine/write/writer";

export function deletionOf({ meta, source }: Mirror, target: ObjectRef): Write {
  return { verb: "delete", target, expect: meta, cause: { ...target, ...source }, intent: "absent" };
}

/** The write that creates or updates a mirror. `content` is that of the action's source. */
export function writeFor(action: CopyAction, content: MirrorContent, target: ObjectRef, now: Date): Write {
  const { meta, revision } = action.source;
  const body = mirrorBody(action, content, target, now);
  const common = { target, body, cause: meta, intent: revision, sensitiveData: content };
  return action.type === "create"
    ? { ...common, verb: "create" }
    : { ...common, verb: "patch", expect: action.mirror.meta };
}
