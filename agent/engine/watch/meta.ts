import { isPaused, RESYNC_REQUESTED_AT } from "../../../shared/features/common/annotations";
import { lastWriteOf } from "../../../shared/kube/managed-fields";
import type { KubeObject, ObjectSummary } from "../../../shared/kube/objects";
import type { Resource } from "../../../shared/kube/resources";
import { entryOf } from "../../../shared/util/maps";

/** What the engine keeps of every object that it watches. */
export interface Meta extends ObjectSummary {
  resyncToken: string | undefined;
}

const MAX_SHARED_NAMES = 20_000;
const sharedNames = new Map<string, string>();

export function metaOf({ metadata }: KubeObject, { apiVersion, kind }: Resource): Meta {
  return {
    apiVersion,
    kind,
    namespace: shared(metadata.namespace),
    name: metadata.name,
    uid: metadata.uid,
    resourceVersion: metadata.resourceVersion,
    writer: shared(lastWriteOf(metadata.managedFields ?? [])?.manager),
    deleting: metadata.deletionTimestamp !== undefined,
    paused: isPaused(metadata.annotations),
    resyncToken: metadata.annotations?.[RESYNC_REQUESTED_AT] || undefined,
  };
}

/** One copy of a name that thousands of objects repeat. */
function shared(name: string | undefined): string | undefined {
  if (name === undefined) return undefined;
  if (sharedNames.size > MAX_SHARED_NAMES) sharedNames.clear();
  return entryOf(sharedNames, name, () => name);
}

/** Versions are decimal numbers, and can be compared within one kind only. */
export function isNewer(version: string, than: string): boolean {
  return version.length === than.length ? version > than : version.length > than.length;
}
