import * as v from "valibot";
import { describeRef, type KubeObject, ObjectRef } from "../../kube/objects";
import { INSTALL_RECORD } from "../../protocol/endpoint";
import { INSTALLER, MANAGED_BY, type RenderedObject } from "./manifest";

/** What an upgrade and an uninstall need to know. It is stored in clusters, so it may only gain fields. */
export interface InstallRecord {
  version: string;
  /** The values file, as it was given. */
  values: string;
  objects: ObjectRef[];
}

const Stored = v.object({
  version: v.string(),
  values: v.string(),
  objects: v.pipe(v.string(), v.parseJson(), v.array(ObjectRef)),
});

export function recordRef(namespace: string): ObjectRef {
  return { apiVersion: "v1", kind: "ConfigMap", namespace, name: INSTALL_RECORD };
}

export function renderRecord(namespace: string, { version, values, objects }: InstallRecord): RenderedObject {
  const { apiVersion, kind, name } = recordRef(namespace);
  return {
    apiVersion,
    kind,
    metadata: { name, namespace, labels: { [MANAGED_BY]: INSTALLER } },
    data: { version, values, objects: JSON.stringify(objects) },
  };
}

export function readRecord(configMap: KubeObject): InstallRecord {
  const result = v.safeParse(Stored, configMap.data);
  if (result.success) return result.output;
  const where = describeRef(recordRef(configMap.metadata.namespace ?? ""));
  throw new Error(`${where} is unreadable. Delete it, and install again with your values.`);
}
