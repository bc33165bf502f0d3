import { type Cluster, REQUEST_TIMEOUT_MS } from "../../client/cluster/cluster";
import { hasStatus } from "../../kube/errors";
import type { KubeObject, ObjectRef } from "../../kube/objects";
import type { ResourceLocation } from "../../kube/resources";
import { adoptKubectlFields } from "./adoption";
import { INSTALLER, MANAGED_BY, type RenderedObject, refTo } from "./manifest";

async function locate(
  cluster: Cluster,
  ref: ObjectRef,
): Promise<ResourceLocation & { name: string; timeoutMs: number }> {
  const resource = await cluster.discovery.resolve(ref);
  return { resource, namespace: ref.namespace, name: ref.name, timeoutMs: REQUEST_TIMEOUT_MS };
}

export async function read(
  cluster: Cluster,
  ref: ObjectRef,
  { metadataOnly = false } = {},
): Promise<KubeObject | undefined> {
  return cluster.client.get({ ...(await locate(cluster, ref)), metadataOnly });
}

export async function apply(
  cluster: Cluster,
  manifest: RenderedObject,
  { dryRun = false } = {},
): Promise<KubeObject | undefined> {
  return cluster.client.write({
    ...(await locate(cluster, refTo(manifest))),
    verb: "patch",
    patchType: "apply-patch+yaml",
    body: manifest,
    query: { fieldManager: INSTALLER, force: "true", dryRun: dryRun ? "All" : undefined },
  });
}

/**
 * An apply removes only the fields of its own manager. So after a `kubectl apply` of the saved manifests,
 * what the new values leave out would stay, such as an init container whose ConfigMaps are gone.
 */
export async function adoptFromKubectl(cluster: Cluster, ref: ObjectRef): Promise<void> {
  const live = await read(cluster, ref);
  const managedFields = live && adoptKubectlFields(live.metadata.managedFields ?? []);
  if (!managedFields) return;
  const body = { metadata: { uid: live.metadata.uid, managedFields } };
  await cluster.client.write({ ...(await locate(cluster, ref)), verb: "patch", body });
}

export function managerOf({ metadata }: KubeObject): string | undefined {
  return metadata.labels?.[MANAGED_BY];
}

/** Deletes an object only if the installer made it, since the record that names it can be edited. */
export async function remove(
  cluster: Cluster,
  ref: ObjectRef,
  propagationPolicy = "Background",
): Promise<void> {
  const live = await read(cluster, ref);
  if (!live || managerOf(live) !== INSTALLER) return;
  const body = { propagationPolicy, preconditions: { uid: live.metadata.uid } };
  await cluster.client
    .write({ ...(await locate(cluster, ref)), verb: "delete", body })
    .catch((error: unknown) => {
      if (!hasStatus(error, 404)) throw error;
    });
}
