import { valueAt } from "../util/values";
import type { ManagedFieldsEntry } from "./objects";

/** The field manager of the agent's writes, except those to workloads that it reloads. */
export const FIELD_MANAGER = "undrift";

/** When an object is first applied, the API server gives this manager the fields that had none. */
const PLACEHOLDER_MANAGER = "before-first-apply";

export function withoutPlaceholder(entries: readonly ManagedFieldsEntry[]): ManagedFieldsEntry[] {
  return entries.filter(({ manager }) => manager !== PLACEHOLDER_MANAGER);
}

/** The entries with the latest time, and those with no time, such as that of a write to `scale`. */
export function latestEntries(entries: readonly ManagedFieldsEntry[]): ManagedFieldsEntry[] {
  const latest = entries.reduce((max, { time = "" }) => (time > max ? time : max), "");
  return entries.filter(({ time = latest }) => time === latest);
}

/** The manager of these entries, if they all have the same one. */
export function soleManagerOf(entries: readonly ManagedFieldsEntry[]): string | undefined {
  const manager = entries[0]?.manager;
  return entries.every((entry) => entry.manager === manager) ? manager : undefined;
}

/**
 * The last write that one version of an object has on record. Times are in whole seconds, so the manager is
 * undefined if several wrote in that second. A write that only removes fields leaves no record.
 */
export function lastWriteOf(
  entries: readonly ManagedFieldsEntry[],
): Pick<ManagedFieldsEntry, "manager" | "time"> | undefined {
  const latest = latestEntries(withoutPlaceholder(entries));
  if (latest.length === 0) return undefined;
  return { manager: soleManagerOf(latest), time: latest.find(({ time }) => time)?.time };
}

/** Whether the manager owns some of the data of a Secret or a ConfigMap. If not, it wrote only metadata. */
export function ownsData(entries: readonly ManagedFieldsEntry[], manager: string | undefined): boolean {
  return entries.some(
    (entry) =>
      entry.manager === manager &&
      ["f:data", "f:binaryData"].some((field) => valueAt(entry, ["fieldsV1", field]) !== undefined),
  );
}
