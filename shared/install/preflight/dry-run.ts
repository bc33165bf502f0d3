import type { Cluster } from "../../client/cluster/cluster";
import { CONTROL_CONFIG_MAP } from "../../features/common/annotations";
import { ApiError } from "../../kube/errors";
import { describeRef } from "../../kube/objects";
import { INSTALLER, type RenderedObject, refTo } from "../objects/manifest";
import { apply, managerOf, read } from "../objects/requests";

/** Returns the reasons why applying the manifest would fail, as far as a read and a dry run show them. */
export async function dryRunProblems(cluster: Cluster, manifest: RenderedObject): Promise<string[]> {
  const ref = refTo(manifest);
  const live = await read(cluster, ref);
  // `undrift pause` makes the control ConfigMap where there is none.
  const manager = live && (managerOf(live) ?? (ref.name === CONTROL_CONFIG_MAP ? INSTALLER : "someone else"));
  if (manager && manager !== INSTALLER) return [`${describeRef(ref)} is managed by ${manager}.`];
  // A binding is checked against its role, which a dry run does not store. So its 403 and 404 mean nothing.
  const isRelevant = ref.kind.endsWith("Binding") ? isMalformed : () => true;
  return describeRejection(manifest, await dryRun(cluster, manifest), isRelevant);
}

/** A dry run needs a namespace that exists. This one uses `default`, and so reports only malformed objects. */
export async function dryRunProblemsInNewNamespace(
  cluster: Cluster,
  manifest: RenderedObject,
): Promise<string[]> {
  const metadata = { ...manifest.metadata, namespace: "default" };
  const inDefault = { ...manifest, metadata };
  const rejection = await dryRun(cluster, inDefault);
  // An object of that name would have been merged with it.
  if (rejection && isMalformed(rejection) && (await read(cluster, refTo(inDefault)))) return [];
  return describeRejection(manifest, rejection, isMalformed);
}

/** Refused by the kind's own validation or schema, and not by rights or by a policy of the cluster's. */
function isMalformed({ status, message }: ApiError): boolean {
  if (status === 422) return !/admission ?(policy|webhook)/i.test(message);
  return message.includes("failed to create typed patch object");
}

async function dryRun(cluster: Cluster, manifest: RenderedObject): Promise<ApiError | undefined> {
  try {
    await apply(cluster, manifest, { dryRun: true });
    return undefined;
  } catch (error) {
    if (error instanceof ApiError) return error;
    throw error;
  }
}

function describeRejection(
  manifest: RenderedObject,
  rejection: ApiError | undefined,
  isRelevant: (rejection: ApiError) => boolean,
): string[] {
  return rejection && isRelevant(rejection)
    ? [`${describeRef(refTo(manifest))} would be refused: ${rejection.message}`]
    : [];
}
