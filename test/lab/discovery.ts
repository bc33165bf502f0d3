import { groupOf } from "../../shared/kube/objects";

/** Gives the plural and the scope of a kind, as the API server tells them. */
export class Discovery {
  readonly #kube;
  #resources = [];

  constructor(kube) {
    this.#kube = kube;
  }

  async resolve({ apiVersion, kind }: { apiVersion?: string; kind: string }) {
    const isWanted = (resource) =>
      apiVersion
        ? resource.apiVersion === apiVersion && resource.kind === kind
        : [resource.kind, `${resource.kind}.${groupOf(resource.apiVersion)}`].includes(kind);
    if (!this.#resources.some(isWanted)) this.#resources = await this.#readAll();
    const resource = this.#resources.find(isWanted);
    if (resource) return resource;
    const unknown = new Error(`The cluster has no kind ${kind}${apiVersion ? ` in ${apiVersion}` : ""}.`);
    throw Object.assign(unknown, { code: 404 });
  }

  forget() {
    this.#resources = [];
  }

  async #readAll() {
    const { groups } = await this.#kube.request("GET", "/apis");
    const versions = groups.flatMap((group) => group.versions.map((version) => version.groupVersion));
    // A group lists its versions best first, so the first match is the preferred one.
    return (await Promise.all(["v1", ...versions].map((version) => this.#read(version)))).flat();
  }

  async #read(apiVersion: string) {
    const base = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
    const { resources } = await this.#kube.request("GET", base).catch((error) => {
      // A group whose CRD was just removed, or whose server is down, is still listed.
      if (error.code === 404 || error.code === 503) return { resources: [] };
      throw error;
    });
    return resources
      .filter(({ name }) => !name.includes("/"))
      .map(({ name, kind, namespaced }) => ({ apiVersion, kind, base, plural: name, namespaced }));
  }
}
