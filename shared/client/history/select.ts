import type { HistoryMessage } from "../../history/changes";
import { UnknownKindError } from "../../kube/errors";
import { isSameObject, type ObjectRef } from "../../kube/objects";
import type { Cluster } from "../cluster/cluster";
import { kindFilter, type ObjectFilter } from "../cluster/kinds";
import { ownersOfPod } from "./pod-owners";
import { objectsIn } from "./report";

/** What a person typed: a kind, a kind and a name, or a pod's name alone, which is then in `kind`. */
export interface HistoryTarget {
  kind: string;
  name?: string;
  namespace?: string;
}

export interface ClusterAccess {
  /** It is called only if the history itself cannot tell. */
  cluster(): Cluster;
  /** False for an agent at an address, which need not be in that cluster. */
  hasPods: boolean;
}

const POD: ObjectRef = { apiVersion: "v1", kind: "Pod", name: "" };

/** A pod stands for itself and for the objects above it. `notice` says if those were guessed. */
export async function selectInHistory(
  target: HistoryTarget,
  histories: readonly HistoryMessage[],
  { cluster, hasPods }: ClusterAccess,
): Promise<{ isWanted: ObjectFilter; notice?: string }> {
  const { kind, name, namespace } = target;
  const isKind = await findKindFilter(target, [POD, ...objectsIn(histories)], cluster);
  const podName = isKind ? isKind(POD) && name : kind;
  if (!podName)
    return { isWanted: (object) => Boolean(isKind?.(object)) && (name ?? object.name) === object.name };

  const entries = histories.flatMap(({ records }) =>
    records.flatMap(({ changes }) => changes.flatMap((change) => change.entries)),
  );
  const { objects, notice } = await ownersOfPod(
    hasPods ? cluster() : undefined,
    { namespace, name: podName },
    entries,
  );
  return { isWanted: (object) => objects.some((one) => isSameObject(one, object)), notice };
}

/** Undefined for a lone word that is no kind. No kind has a hyphen in its name. */
async function findKindFilter(
  { kind, name }: HistoryTarget,
  known: readonly ObjectRef[],
  cluster: () => Cluster,
): Promise<ObjectFilter | undefined> {
  if (name === undefined && /^[^.]*-/.test(kind)) return undefined;
  return kindFilter(kind, known, cluster).catch((error: unknown) => {
    if (name === undefined && error instanceof UnknownKindError) return undefined;
    throw error;
  });
}
