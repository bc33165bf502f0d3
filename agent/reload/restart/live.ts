import type { Workload } from "../../../shared/features/reload/model/workload";
import type { KubeObject, ObjectRef } from "../../../shared/kube/objects";
import type { Engine } from "../../engine/engine";

export async function readLive(
  { client, discovery }: Engine,
  object: ObjectRef,
): Promise<KubeObject | undefined> {
  const { namespace, name } = object;
  return client.get({ resource: await discovery.resolve(object), namespace, name, cause: object });
}

/** Reads the whole of a workload. Undefined if it is no longer the version that the plan was made from. */
export async function readPlannedVersion(
  engine: Engine,
  { meta }: Workload,
): Promise<KubeObject | undefined> {
  const live = await readLive(engine, meta);
  return live?.metadata.resourceVersion === meta.resourceVersion ? live : undefined;
}
