import * as v from "valibot";
import { ConnectionError, hasStatus, UnknownKindError } from "../errors";
import { apiPath, type Resource } from "../resources";
import type { ApiClient } from "./api-client";

/** A manifest names a type by its kind, and an EventSource by its plural. */
export type TypeName = { apiVersion: string; kind: string } | { apiVersion: string; plural: string };

const ResourceList = v.object({
  resources: v.nullish(
    v.array(v.object({ name: v.string(), kind: v.string(), namespaced: v.boolean() })),
    [],
  ),
});

const GroupList = v.object({
  groups: v.array(v.object({ versions: v.array(v.object({ groupVersion: v.string() })) })),
});

/**
 * Finds each kind's plural and scope. It asks the API server for one API version at a time, and caches the
 * answer.
 */
export class Discovery {
  readonly #client: ApiClient;
  readonly #known = new Map<string, readonly Resource[]>();
  readonly #served = new Set<string>();
  readonly #pending = new Map<string, Promise<readonly Resource[]>>();

  constructor(client: ApiClient) {
    this.#client = client;
  }

  /** Asks the server again before it reports a kind as unknown, because its CRD may be new. */
  async resolve(type: TypeName): Promise<Resource> {
    const matches = (resource: Resource): boolean =>
      "kind" in type ? resource.kind === type.kind : resource.plural === type.plural;
    const resource =
      this.#known.get(type.apiVersion)?.find(matches) ?? (await this.#refresh(type.apiVersion)).find(matches);
    if (resource) return resource;
    const name = "kind" in type ? `kind ${type.kind}` : `resource ${type.plural}`;
    throw new UnknownKindError(`the cluster has no ${name} in ${type.apiVersion}`);
  }

  /** Call this when a CRD has changed or gone, because its plural and scope may then be wrong. */
  forget(group: string): void {
    for (const apiVersion of this.#known.keys()) {
      if (apiVersion.startsWith(`${group}/`)) this.#known.delete(apiVersion);
    }
  }

  #refresh(apiVersion: string): Promise<readonly Resource[]> {
    const pending =
      this.#pending.get(apiVersion) ??
      this.#fetch(apiVersion).finally(() => this.#pending.delete(apiVersion));
    this.#pending.set(apiVersion, pending);
    return pending;
  }

  async #fetch(apiVersion: string): Promise<readonly Resource[]> {
    const answer = await this.#client.getPath(apiPath(apiVersion)).catch(async (error: unknown) => {
      if (hasStatus(error, 404) && !(await this.#isStillServed(apiVersion))) return {};
      throw error;
    });
    const list = v.safeParse(ResourceList, answer);
    if (!list.success) throw new ConnectionError(`the discovery of ${apiVersion} is malformed`);

    const resources = list.output.resources
      .filter(({ name }) => !name.includes("/"))
      .map(({ name, kind, namespaced }) => ({ apiVersion, kind, plural: name, namespaced }));
    if (resources.length > 0) {
      this.#known.set(apiVersion, resources);
      this.#served.add(apiVersion);
    } else {
      this.#known.delete(apiVersion);
      this.#served.delete(apiVersion);
    }
    return resources;
  }

  /** A proxy can answer 404 too, so the list of groups must confirm that a version has gone. */
  async #isStillServed(apiVersion: string): Promise<boolean> {
    if (apiVersion === "v1") return true;
    if (!this.#served.has(apiVersion)) return false;
    return (await servedApiVersions(this.#client))?.includes(apiVersion) ?? true;
  }
}

/** The versions of all named groups, such as `apps/v1`. Undefined if the answer is malformed. */
export async function servedApiVersions(client: ApiClient): Promise<string[] | undefined> {
  const list = v.safeParse(GroupList, await client.getPath("/apis"));
  if (!list.success) return undefined;
  return list.output.groups.flatMap(({ versions }) => versions.map(({ groupVersion }) => groupVersion));
}
