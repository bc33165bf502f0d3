import * as v from "valibot";
import type { ObjectRef } from "../../kube/objects";

export const MANAGED_BY = "app.kubernetes.io/managed-by";

/** The installer's field manager, its value of the `managed-by` label, and the chart's `.Release.Service`. */
export const INSTALLER = "undrift-install";

/** An object that the installer applies. */
export const RenderedObject = v.looseObject({
  apiVersion: v.string(),
  kind: v.string(),
  metadata: v.looseObject({ name: v.string(), namespace: v.optional(v.string()) }),
});
export type RenderedObject = v.InferOutput<typeof RenderedObject>;

export function refTo({ apiVersion, kind, metadata: { namespace, name } }: RenderedObject): ObjectRef {
  return { apiVersion, kind, ...(namespace && { namespace }), name };
}
