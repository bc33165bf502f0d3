import { truncate } from "../util/text";
import { InvalidNameError } from "./errors";
import { groupOf, spellResource } from "./objects";

/** What discovery knows of a kind. */
export interface Resource {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
}

export const DEPLOYMENTS: Resource = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  plural: "deployments",
  namespaced: true,
};
export const EVENTS: Resource = { apiVersion: "v1", kind: "Event", plural: "events", namespaced: true };

export interface ResourceLocation {
  resource: Resource;
  /** Ignored for a cluster-scoped resource. */
  namespace?: string;
  name?: string;
  subresource?: string;
}

export function resourceName({ apiVersion, plural }: Resource, subresource?: string): string {
  return spellResource(plural, groupOf(apiVersion), subresource);
}

export function apiPath(apiVersion: string): string {
  const parts = apiVersion.split("/");
  if (parts.length > 2) throw new InvalidNameError(`${quoted(apiVersion)} is not an API version`);
  return `/${parts.length === 1 ? "api" : "apis"}/${parts.map(segment).join("/")}`;
}

export function pathOf({ resource, namespace, name, subresource }: ResourceLocation): string {
  const scope = resource.namespaced && namespace !== undefined ? ["namespaces", namespace] : [];
  const parts = [...scope, resource.plural, name, subresource].filter((part) => part !== undefined);
  return `${apiPath(resource.apiVersion)}/${parts.map(segment).join("/")}`;
}

/** Names come from users' objects. An empty one would turn a delete into a delete of the whole collection. */
function segment(name: string): string {
  if (name === "" || name === "." || name === ".." || /[/%]/.test(name)) {
    throw new InvalidNameError(`${quoted(name)} is not a valid name`);
  }
  return encodeURIComponent(name);
}

function quoted(text: string): string {
  return JSON.stringify(truncate(text, 100));
}
