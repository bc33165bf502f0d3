import { isPaused, RESYNC_REQUESTED_AT } from "../../../shared/features/common/annotations";
import { lastWriteOf } from "../../../shared/kube/managed-fields";
import type { KubeObject, ObjectSummary } from "../../../shared/kube/objects";
import type { Resource } from "../../../shared/kube/resources";
import { entryOf } from "../../../shared/util/maps";

/** What the engine keeps of every object that it watches. */
export interface Meta extends ObjectSummary {
  resyncToken: string | undefined;
}

const MAX_INTERNED_NAMES = 20_000;
const internedNames = new Map<string, string>();

export function metaOf({ metadata }: KubeObject, { apiVersion, kind }: Resource): Meta {
  return {
    apiVersion,
    kind,
    namespace: intern(metadata.namespace),
    name: metadata.name,
    uid: metadata.uid,
    resourceVersion: metadata.resourceVersion,
    writer: intern(lastWriteOf(metadata.managedFields ?? [])?.manager),
    deleting: metadata.deletionTimestamp !== undefined,
    paused: isPaused(metadata.annotations),
    resyncToken: metadata.annotations?.[RESYNC_REQUESTED_AT] || undefined,
  };
}

/** Interns a string that thousands of objects repeat, such as a namespace. */
function intern(name: string | undefined): string | undefined {
  if (name === undefined) return undefined;
  if (internedNames.size > MAX_INTERNED_NAMES) internedNames.clear();
  return entryOf(internedNames, name, () => name);
}

/** Versions are decimal numbers, and can be compared within one kind only. */
export function isNewer(version: string, than: string): boolean {
  return version.length === than.length ? version > than : version.length > than.length;
}
