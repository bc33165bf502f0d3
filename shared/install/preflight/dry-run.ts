import type { Cluster } from "../../client/cluster/cluster";
import { CONTROL_CONFIG_MAP } from "../../features/common/annotations";
import { ApiError } from "../../kube/errors";
import { describeRef } from "../../kube/objects";
import { INSTALLER, type Manifest, refTo } from "../objects/manifest";
import { apply, managerOf, read } from "../objects/requests";

/** Why applying the manifest would fail, as far as can be told without a write. */
export async function obstaclesTo(cluster: Cluster, manifest: Manifest): Promise<string[]> {
  const ref = refTo(manifest);
  const live = await read(cluster, ref);
  // `undrift pause` makes the control ConfigMap where there is none.
  const manager = live && (managerOf(live) ?? (ref.name === CONTROL_CONFIG_MAP ? INSTALLER : "someone else"));
  if (manager && manager !== INSTALLER) return [`${describeRef(ref)} is managed by ${manager}.`];
  // A binding is checked against its role, which a dry run does not store. So its 403 and 404 mean nothing.
  const counts = ref.kind.endsWith("Binding") ? isMalformed : () => true;
  return describeRefusal(manifest, await dryRun(cluster, manifest), counts);
}

/** A dry run needs a namespace that exists. In `default`, it can still show what is wrong anywhere. */
export async function obstaclesInNewNamespace(cluster: Cluster, manifest: Manifest): Promise<string[]> {
  const metadata = { ...manifest.metadata, namespace: "default" };
  const standIn = { ...manifest, metadata };
  const refusal = await dryRun(cluster, standIn);
  // An object of that name would have been merged with it.
  if (refusal && isMalformed(refusal) && (await read(cluster, refTo(standIn)))) return [];
  return describeRefusal(manifest, refusal, isMalformed);
}

/** Refused by the kind's own validation or schema, and not by rights or by a policy of the cluster's. */
function isMalformed({ status, message }: ApiError): boolean {
  if (status === 422) return !/admission ?(policy|webhook)/i.test(message);
  return message.includes("failed to create typed patch object");
}

async function dryRun(cluster: Cluster, manifest: Manifest): Promise<ApiError | undefined> {
  try {
    await apply(cluster, manifest, { dryRun: true });
    return undefined;
  } catch (error) {
    if (error instanceof ApiError) return error;
    throw error;
  }
}

function describeRefusal(
  manifest: Manifest,
  refusal: ApiError | undefined,
  counts: (refusal: ApiError) => boolean,
): string[] {
  return refusal && counts(refusal)
    ? [`${describeRef(refTo(manifest))} would be refused: ${refusal.message}`]
    : [];
}
