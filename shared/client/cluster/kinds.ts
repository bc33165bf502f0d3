import * as v from "valibot";
import { UnknownKindError } from "../../kube/errors";
import { groupOf } from "../../kube/objects";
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
const Resources = v.object({
  resources: v.array(v.object({ name: v.string(), kind: v.string(), namespaced: v.boolean() })),
});

/** Whether a typed word, such as `secret` or `Sensor.argoproj.io`, names this kind. */
export function namesKind(word: string, { apiVersion, kind }: Omit<Kind, "namespaced">): boolean {
  const names = [kind, `${kind}.${groupOf(apiVersion)}`];
  return names.some((name) => name.toLowerCase() === word.toLowerCase());
}

/**
 * Finds a kind by discovery. The agent is not asked, so that an object can be paused while it is unreachable.
 */
export async function findKind(cluster: Cluster, word: string): Promise<Kind> {
  const read = (path: string): Promise<unknown> =>
    cluster.client.getPath(path, { timeoutMs: REQUEST_TIMEOUT_MS });
  const search = async (apiVersion: string): Promise<Kind[]> =>
    v
      .parse(Resources, await read(apiPath(apiVersion)))
      .resources.filter(({ name, kind }) => !name.includes("/") && namesKind(word, { apiVersion, kind }))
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
  const [only] = kinds;
  if (!only) throw new UnknownKindError(`the cluster of ${cluster.context} has no kind named "${word}"`);
  if (kinds.length === 1) return only;
  const names = kinds.map(({ apiVersion, kind }) => `${kind}.${groupOf(apiVersion)}`);
  throw new UnknownKindError(`several kinds are named "${word}". Choose among ${listOf(names, 10)}`);
}
