import { mirrorStamp, REFLECTED_METADATA } from "../../shared/features/reflect/annotations";
import { type ContentPart, inventoryOf, type MirrorContent } from "../../shared/features/reflect/content";
import type { CopyAction } from "../../shared/features/reflect/plan-mirror";
import type { Mirror } from "../../shared/features/reflect/projection";
import type { ObjectRef } from "../../shared/kube/objects";
import type { Write } from "../engine/write/writer";

export function deletionOf({ meta, source }: Mirror, target: ObjectRef): Write {
  return { verb: "delete", target, expect: meta, cause: { ...target, ...source }, intent: "absent" };
}

/** The write that creates or updates a mirror. `content` is that of the action's source. */
export function writeFor(action: CopyAction, content: MirrorContent, target: ObjectRef, now: Date): Write {
  const { meta, type, revision } = action.source;
  const source = { namespace: meta.namespace ?? "", name: meta.name };
  const claim = { source, automatic: action.type === "create" || action.mirror.automatic };
  const stamp = mirrorStamp(claim, meta.resourceVersion, now, action.type);
  const inventory = inventoryOf(content);
  const common = { target, cause: meta, intent: revision, sensitiveData: content };

  if (action.type === "create") {
    const { labels, annotations, data, binaryData } = content;
    const metadata = {
      name: target.name,
      labels,
      annotations: { ...annotations, ...stamp, [REFLECTED_METADATA]: inventory },
    };
    const values = target.kind === "Secret" ? { type, data } : { data, binaryData };
    return { ...common, verb: "create", body: { apiVersion: "v1", kind: target.kind, metadata, ...values } };
  }

  // The precondition fixes the version that was compared, so the patch needs only the keys that differ.
  const patchOf = (wanted: ContentPart): Record<string, string | null> | undefined => {
    const values = new Map(Object.entries(content[wanted]));
    const keys = action.differences.filter(({ part }) => part === wanted).map(({ key }) => key);
    return keys.length > 0
      ? Object.fromEntries(keys.map((key) => [key, values.get(key) ?? null]))
      : undefined;
  };
  const annotations = { ...patchOf("annotations"), ...stamp, [REFLECTED_METADATA]: inventory ?? null };
  return {
    ...common,
    verb: "patch",
    expect: action.mirror.meta,
    body: {
      metadata: { labels: patchOf("labels"), annotations },
      data: patchOf("data"),
      binaryData: patchOf("binaryData"),
    },
  };
}
