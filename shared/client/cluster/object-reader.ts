import { hasStatus, UnknownKindError } from "../../kube/errors";
import { refKey } from "../../kube/objects";
import type { Resource } from "../../kube/resources";
import type { ObjectType } from "../../preview/objects";
import type { ObjectReader } from "../../preview/reader";
import { entryOf } from "../../util/maps";
import { type Cluster, REQUEST_TIMEOUT_MS } from "./cluster";

/** Reads for one preview or report, with the user's own credentials. It sends nothing but `get` and `list`, and each only once. */
export function clusterReader({ client, discovery }: Cluster, signal?: AbortSignal): ObjectReader {
  const options = { timeoutMs: REQUEST_TIMEOUT_MS, signal };
  const resources = new Map<string, Promise<Resource | undefined>>();
  const objects = new Map<string, ReturnType<ObjectReader["get"]>>();
  const lists = new Map<string, ReturnType<ObjectReader["list"]>>();
  const resolve = ({ apiVersion, kind }: ObjectType): Promise<Resource | undefined> =>
    entryOf(resources, `${apiVersion} ${kind}`, () =>
      discovery.resolve({ apiVersion, kind }).catch((error: unknown) => {
        if (error instanceof UnknownKindError) return undefined;
        throw error;
      }),
    );

  const get: ObjectReader["get"] = async ({ apiVersion, kind, namespace, name }) => {
    const resource = await resolve({ apiVersion, kind });
    const object = resource && (await client.get({ resource, namespace, name, ...options }));
    return object && { ...object, apiVersion, kind };
  };

  const list: ObjectReader["list"] = async (
    { apiVersion, kind },
    { namespace, name, labelSelector, fieldSelector, metadataOnly },
  ) => {
    const resource = await resolve({ apiVersion, kind });
    const query = {
      labelSelector,
      fieldSelector: name ? `metadata.name=${name.replace(/[\\,=]/g, "\\$&")}` : fieldSelector,
    };
    try {
      const items = resource
        ? await client.listAll({ resource, namespace, metadataOnly, query, ...options })
        : [];
      return items.map((object) => ({ ...object, apiVersion, kind }));
    } catch (error) {
      if (hasStatus(error, 403)) return undefined;
      throw error;
    }
  };

  return {
    isCluster: true,
    isNamespaced: async (type) => (await resolve(type))?.namespaced,
    get: (object) => entryOf(objects, `${object.apiVersion} ${refKey(object)}`, () => get(object)),
    list: (type, query) =>
      entryOf(lists, JSON.stringify([type.apiVersion, type.kind, query]), () => list(type, query)),
  };
}
