import type { ManagedFieldsEntry } from "./objects";

/** The field manager of every write that the agent makes. */
export const FIELD_MANAGER = "undrift";

/** When an object is first applied, the API server gives this manager the fields that had none. */
const PLACEHOLDER_MANAGER = "before-first-apply";

/**
 * The entry of the field manager that wrote last. This is a guess in two cases: times are in whole seconds,
 * and a write that only removes fields records no time.
 */
export function lastWriteOf<Entry extends ManagedFieldsEntry>(entries: readonly Entry[]): Entry | undefined {
  let last: Entry | undefined;
  for (const entry of entries) {
    if (entry.manager !== PLACEHOLDER_MANAGER && (entry.time ?? "") >= (last?.time ?? "")) last = entry;
  }
  return last;
}
