import * as v from "valibot";
import type { Cluster } from "../../client/cluster/cluster";
import { CONTROL_CONFIG_MAP } from "../../features/common/annotations";
import { ApiError } from "../../kube/errors";
import { describeRef, type KubeObject, type ObjectRef } from "../../kube/objects";
import { INSTALLER, RenderedObject, refTo } from "../objects/manifest";
import { apply, managerOf, read } from "../objects/requests";
import type { Change } from "./changes";

/** What a read and a dry run show of applying a manifest. */
export interface DryRun extends Change {
  /** The reasons why it would fail. */
  problems: string[];
}

export async function dryRun(cluster: Cluster, manifest: RenderedObject): Promise<DryRun> {
  const ref = refTo(manifest);
  const live = await read(cluster, ref);
  const before = live && v.parse(RenderedObject, live);
  // `undrift pause` makes the control ConfigMap where there is none.
  const manager = live && (managerOf(live) ?? (ref.name === CONTROL_CONFIG_MAP ? INSTALLER : "someone else"));
  if (manager && manager !== INSTALLER)
    return { before, after: manifest, problems: [describeOtherManager(ref, manager)] };
  const { result, rejection } = await tryToApply(cluster, manifest);
  // A binding is checked against its role, which a dry run does not store. So its 403 and 404 mean nothing.
  const isRelevant = ref.kind.endsWith("Binding") ? isMalformed : () => true;
  // Only the server's result has the defaults that the live object has.
  const after = live && result ? v.parse(RenderedObject, result) : manifest;
  return { before, after, problems: describeRejection(manifest, rejection, isRelevant) };
}

/** A dry run needs a namespace that exists. This one uses `default`, and so reports only malformed objects. */
export async function dryRunInNewNamespace(cluster: Cluster, manifest: RenderedObject): Promise<DryRun> {
  const metadata = { ...manifest.metadata, namespace: "default" };
  const inDefault = { ...manifest, metadata };
  const { rejection } = await tryToApply(cluster, inDefault);
  // An object of that name would have been merged with it.
  const isMerged = rejection && isMalformed(rejection) && (await read(cluster, refTo(inDefault)));
  const problems = isMerged ? [] : describeRejection(manifest, rejection, isMalformed);
  return { before: undefined, after: manifest, problems };
}

function describeOtherManager(ref: ObjectRef, manager: string): string {
  const advice = manager === "Helm" ? "Use helm upgrade" : "Delete it if nothing needs it";
  return `${describeRef(ref)} is managed by ${manager}. ${advice}, or install in another namespace.`;
}

/** Refused by the kind's own validation or schema, and not by rights or by a policy of the cluster's. */
function isMalformed({ status, message }: ApiError): boolean {
  if (status === 422) return !/admission ?(policy|webhook)/i.test(message);
  return message.includes("failed to create typed patch object");
}

async function tryToApply(
  cluster: Cluster,
  manifest: RenderedObject,
): Promise<{ result?: KubeObject; rejection?: ApiError }> {
  try {
    return { result: await apply(cluster, manifest, { dryRun: true }) };
  } catch (error) {
    if (error instanceof ApiError) return { rejection: error };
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
