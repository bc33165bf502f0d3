import { crc32 } from "node:zlib";
import {
  FIELD_MANAGER,
  latestEntries,
  soleManagerOf,
  withoutPlaceholder,
} from "../../../shared/kube/managed-fields";
import type { KubeObject, ManagedFieldsEntry } from "../../../shared/kube/objects";
import { isRecord } from "../../../shared/util/values";

/**
 * What is kept of one version to tell who wrote the next. It is a flat list of small integers, because every
 * watched object has one: the generation, a checksum of the status, a checksum of Undrift's annotations, and
 * then for each entry of `managedFields` a checksum of its name and time, and the size of its field set.
 */
export type WriteMarks = readonly number[];

/** Undrift restarts workloads under Reloader's field manager, so that GitOps rules for that name still apply. */
export const SHARED_MANAGER = "Reloader";

/** An entry whose time is older than this cannot be that of a write that has just arrived. */
const RECENT_MS = 5000;

export function writeMarksOf({ metadata, status }: KubeObject): WriteMarks {
  const own = Object.entries(metadata.annotations ?? {}).filter(([key]) => key.startsWith("undrift.dev/"));
  const entries = withoutPlaceholder(metadata.managedFields ?? []).flatMap((entry) => [
    checksum([entry.manager, entry.operation, entry.subresource, entry.time]),
    JSON.stringify(fieldsOf(entry)).length,
  ]);
  // Unlike a spread, `concat` allocates no spare room.
  return [metadata.generation ?? 0, checksum(status), checksum(own)].concat(entries);
}

/**
 * The field manager whose write led from one version to the next, or undefined if that cannot be known.
 * Undrift's own restarts are given as `FIELD_MANAGER`.
 */
export function writerBetween(before: WriteMarks, after: WriteMarks, object: KubeObject): string | undefined {
  const [oldGeneration, oldStatus, oldAnnotations, ...oldEntries] = before;
  const [generation, status, annotations, ...newEntries] = after;
  const entries = withoutPlaceholder(object.metadata.managedFields ?? []);
  const oldSizes = sizesByEntry(oldEntries);
  const growth = [...sizesByEntry(newEntries)].map(([entry, size]) => size - (oldSizes.get(entry) ?? -1));

  // The server gives the writer's entry the time of the write, and only the writer can gain fields.
  let candidates = entries.filter((_, index) => (growth[index] ?? 0) > 0);
  if (candidates.length === 0) {
    // The writer has written before within this second, or it has only removed fields, which anyone may do.
    const lostFields = oldEntries.length > newEntries.length || growth.some((bytes) => bytes < 0);
    const changedStatus = status !== oldStatus;
    if (lostFields && !changedStatus) return undefined;
    const owners = entries.filter((entry) =>
      changedStatus
        ? "f:status" in fieldsOf(entry)
        : generation === oldGeneration || entry.subresource !== "status",
    );
    const canOnlyBeOwner = entries.length === 1 || (changedStatus && !lostFields);
    candidates = canOnlyBeOwner && soleManagerOf(owners) ? owners : latestEntries(owners).filter(mayBeRecent);
  }
  const manager = soleManagerOf(candidates);
  return manager === SHARED_MANAGER && annotations !== oldAnnotations ? FIELD_MANAGER : manager;
}

function mayBeRecent({ time }: ManagedFieldsEntry): boolean {
  return time === undefined || Date.now() - Date.parse(time) < RECENT_MS;
}

function sizesByEntry(marks: readonly number[]): Map<number | undefined, number> {
  return new Map(marks.flatMap((size, index) => (index % 2 ? [[marks[index - 1], size] as const] : [])));
}

function fieldsOf(entry: ManagedFieldsEntry): Record<string, unknown> {
  return "fieldsV1" in entry && isRecord(entry.fieldsV1) ? entry.fieldsV1 : {};
}

/** It has 30 bits, which V8 stores with no allocation. */
function checksum(value: unknown): number {
  return crc32(JSON.stringify(value) ?? "") >>> 2;
}
