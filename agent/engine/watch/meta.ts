import { isPaused, RESYNC_REQUESTED_AT } from "../../../shared/features/common/annotations";
import { lastWriteOf } from "../../../shared/kube/managed-fields";
import type { KubeObject, ObjectSummary } from "../../../shared/kube/objects";
import type { Resource } from "../../../shared/kube/resources";
import { entryOf } from "../../../shared/util/maps";
import { type WriteMarks, writeMarksOf, writerBetween } from "./attribution";

/** What the engine keeps of every object that it watches. */
export interface Meta extends ObjectSummary {
  resyncToken: string | undefined;
  writeMarks: WriteMarks;
  /** About what it takes in memory, with its projections. The store sets this. */
  bytes: number;
}

const MAX_INTERNED_NAMES = 20_000;
const internedNames = new Map<string, string>();

/** `previous` is the version just before this one. With it, the writer is worked out from what changed. */
export function metaOf(object: KubeObject, { apiVersion, kind }: Resource, previous?: Meta): Meta {
  const { metadata } = object;
  const writeMarks = writeMarksOf(object);
  const deleting = metadata.deletionTimestamp !== undefined;
  const writer =
    previous && previous.uid === metadata.uid
      ? writerBetween(previous.writeMarks, writeMarks, object)
      : lastWriteOf(metadata.managedFields ?? [])?.manager;
  return {
    apiVersion,
    kind,
    namespace: intern(metadata.namespace),
    name: metadata.name,
    uid: metadata.uid,
    resourceVersion: metadata.resourceVersion,
    // A request to delete names no field manager.
    writer: deleting && !previous?.deleting ? undefined : intern(writer),
    writeMarks,
    deleting,
    paused: isPaused(metadata.annotations),
    resyncToken: metadata.annotations?.[RESYNC_REQUESTED_AT] || undefined,
    bytes: 0,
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
