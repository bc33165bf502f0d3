import pLimit from "p-limit";
import { hasStatus } from "../../kube/errors";
import type { Resource } from "../../kube/resources";
import { listOf } from "../../util/text";
import { canI, REVIEWS_AT_ONCE } from "./access";
import { type Cluster, REQUEST_TIMEOUT_MS } from "./cluster";
import { TerminalError } from "./failures";

const NAMESPACES: Resource = { apiVersion: "v1", kind: "Namespace", plural: "namespaces", namespaced: false };

/** Each namespace costs a dozen watches. */
const MAX_OBSERVED = 50;
const MAX_REVIEWED = 500;

/** The namespaces to observe: those `named`, else all whose config the user may read. Undefined for all. */
export async function readableNamespaces(
  cluster: Cluster,
  named: readonly string[],
  signal: AbortSignal,
): Promise<readonly string[] | undefined> {
  const mayList = (resource: string, namespace?: string): Promise<boolean> =>
    canI(cluster, { verb: "list", group: "", resource, namespace }, signal);
  const mayRead = async (namespace?: string): Promise<boolean> =>
    (await mayList("configmaps", namespace)) || mayList("secrets", namespace);
  if (named.length === 0 && (await mayRead())) return undefined;

  const candidates = named.length > 0 ? named : await listNamespaces(cluster, signal);
  const refusal = (why: string): Error => new TerminalError(`${why} Name the namespaces to observe.`);
  if (candidates.length > MAX_REVIEWED) {
    throw refusal(`There are more than ${MAX_REVIEWED} namespaces in ${cluster.context} to try.`);
  }
  const allowed = await pLimit(REVIEWS_AT_ONCE).map(candidates, (namespace) => mayRead(namespace));
  const readable = candidates.filter((_, index) => allowed[index]);
  if (readable.length === 0) {
    throw refusal(
      `You may list neither ConfigMaps nor Secrets in ${listOf(candidates)}, in ${cluster.context}.`,
    );
  }
  // A namespace that the user named is kept even if it is unreadable, so that the view can say so.
  const scope = named.length > 0 ? named : readable;
  if (scope.length > MAX_OBSERVED)
    throw refusal(`At most ${MAX_OBSERVED} single namespaces can be observed.`);
  return scope;
}

async function listNamespaces(cluster: Cluster, signal: AbortSignal): Promise<string[]> {
  try {
    const call = { resource: NAMESPACES, metadataOnly: true, timeoutMs: REQUEST_TIMEOUT_MS, signal };
    return (await cluster.client.listAll(call)).map(({ metadata }) => metadata.name);
  } catch (error) {
    if (hasStatus(error, 403)) return [cluster.namespace];
    throw error;
  }
}
