import type { Cluster } from "../../shared/client/cluster/cluster";
import { EVENT_SOURCE, SENSOR } from "../../shared/features/trigger/spec/kinds";
import type { TypeName } from "../../shared/kube/api/discovery";
import { UnknownKindError } from "../../shared/kube/errors";
import type { KubeObject } from "../../shared/kube/objects";
import type { ArgoObjects } from "./argo";
import { distinct, type Predecessor, recognizePredecessor } from "./predecessor";

/** Finds every Reflector and Reloader, whatever its labels, by listing all Deployments and pods once. */
export async function findPredecessors({ client, discovery }: Cluster): Promise<Predecessor[]> {
  const found: Predecessor[] = [];
  for (const type of [
    { apiVersion: "apps/v1", kind: "Deployment" },
    { apiVersion: "v1", kind: "Pod" },
  ] as const) {
    await client.list({ resource: await discovery.resolve(type) }, (object) => {
      const predecessor = recognizePredecessor(type.kind, object);
      if (predecessor) found.push(predecessor);
    });
  }
  return distinct(found);
}

export async function listArgoObjects({ client, discovery }: Cluster): Promise<ArgoObjects> {
  const list = async (type: TypeName): Promise<KubeObject[]> => {
    try {
      return await client.listAll({ resource: await discovery.resolve(type) });
    } catch (error) {
      if (error instanceof UnknownKindError) return [];
      throw error;
    }
  };
  return { eventSources: await list(EVENT_SOURCE), sensors: await list(SENSOR) };
}
