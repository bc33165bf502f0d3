import * as v from "valibot";
import { UnknownKindError } from "../../kube/errors";
import { groupOf, type ObjectRef } from "../../kube/objects";
import { apiPath } from "../../kube/resources";
import { listOf } from "../../util/text";
import { type Cluster, REQUEST_TIMEOUT_MS } from "./cluster";

export interface Kind {
  apiVersion: string;
  kind: string;
  namespaced: boolean;
}

const Groups = v.object({
  groups: v.array(v.object({ versions: v.array(v.object({ groupVersion: v.string() })) })),
});
const DiscoveredResource = v.object({
  name: v.string(),
  kind: v.string(),
  namespaced: v.boolean(),
  singularName: v.optional(v.string(), ""),
  shortNames: v.nullish(v.array(v.string()), []),
});
type DiscoveredResource = v.InferOutput<typeof DiscoveredResource>;
const Resources = v.object({ resources: v.nullish(v.array(DiscoveredResource), []) });

/** Whether a typed word, such as `secret` or `Sensor.argoproj.io`, names this kind. */
function namesKind(word: string, { apiVersion, kind }: Omit<Kind, "namespaced">): boolean {
  const names = [kind, `${kind}.${groupOf(apiVersion)}`];
  return names.some((name) => name.toLowerCase() === word.toLowerCase());
}

/**
 * Finds a kind by any name that kubectl takes: `Deployment`, `deployments`, `deploy`, `deploy.apps` or
 * `deployments.v1.apps`. The agent is not asked, so that an object can be paused while it is unreachable.
 */
export async function findKind(cluster: Cluster, word: string): Promise<Kind> {
  const read = (path: string): Promise<unknown> =>
    cluster.client.getPath(path, { timeoutMs: REQUEST_TIMEOUT_MS });
  const search = async (apiVersion: string): Promise<Kind[]> =>
    v
      .parse(Resources, await read(apiPath(apiVersion)))
      .resources.filter((resource) => namesResource(word, apiVersion, resource))
      .map(({ kind, namespaced }) => ({ apiVersion, kind, namespaced }));

  const [core] = await search("v1");
  if (core) return core;

  const { groups } = v.parse(Groups, await read("/apis"));
  const searches = groups.map(async ({ versions }) => {
    // One broken aggregated API must not hide the kinds of the others.
    const found = await Promise.all(versions.map(({ groupVersion }) => search(groupVersion).catch(() => [])));
    // The preferred version is listed first.
    return found.flat().slice(0, 1);
  });
  const kinds = (await Promise.all(searches)).flat();
  // As in kubectl, a CRD that is also named `deploy` or `Deployment` does not hide the kind of Kubernetes.
  const builtIn = kinds.filter(({ apiVersion }) => !groupOf(apiVersion).includes("."));
  const [first, ...others] = builtIn.length > 0 ? builtIn : kinds;
  if (!first) throw new UnknownKindError(`the cluster of ${cluster.context} has no kind named "${word}"`);
  if (others.length === 0) return first;
  const names = kinds.map(({ apiVersion, kind }) => `${kind}.${groupOf(apiVersion)}`);
  throw new UnknownKindError(`several kinds are named "${word}". Choose among ${listOf(names, 10)}`);
}

export type ObjectFilter = (object: ObjectRef) => boolean;

/** The cluster's discovery is asked only for a word that is not the kind of one of the `known` objects. */
export async function kindFilter(
  word: string,
  known: readonly ObjectRef[],
  cluster: () => Cluster,
): Promise<ObjectFilter> {
  if (known.some((object) => namesKind(word, object))) return (object) => namesKind(word, object);
  const { apiVersion, kind } = await findKind(cluster(), word);
  return (object) => object.kind === kind && groupOf(object.apiVersion) === groupOf(apiVersion);
}

function namesResource(word: string, apiVersion: string, resource: DiscoveredResource): boolean {
  const { name: plural, kind, singularName, shortNames } = resource;
  if (plural.includes("/")) return false;
  const [name, ...rest] = word.toLowerCase().split(".");
  const group = groupOf(apiVersion);
  const qualifiers = ["", group, `${apiVersion.split("/").at(-1)}.${group}`];
  return (
    [plural, kind, singularName, ...shortNames].some((known) => name && known.toLowerCase() === name) &&
    qualifiers.includes(rest.join("."))
  );
}
