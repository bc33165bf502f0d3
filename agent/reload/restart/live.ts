import type { Workload } from "../../../shared/features/reload/model/workload";
import { ApiError } from "../../../shared/kube/errors";
import type { KubeObject, ObjectRef } from "../../../shared/kube/objects";
import type { Engine } from "../../engine/engine";

export async function readLive(
  { client, discovery }: Engine,
  object: ObjectRef,
): Promise<KubeObject | undefined> {
  const { namespace, name } = object;
  return client.get({ resource: await discovery.resolve(object), namespace, name, cause: object });
}

/** The whole of a workload, of which only a projection is kept. It must be the version that was planned for. */
export async function readWhole(engine: Engine, { meta }: Workload): Promise<KubeObject> {
  const live = await readLive(engine, meta);
  if (live?.metadata.resourceVersion === meta.resourceVersion) return live;
  throw new ApiError(409, { message: "it has changed meanwhile" });
}
