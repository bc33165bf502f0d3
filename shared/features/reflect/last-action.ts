import { FIELD_MANAGER } from "../../kube/managed-fields";
import type { ObjectMeta, ObjectRef } from "../../kube/objects";
import type { LastAction } from "../../protocol/finding-fields";
import { valueAt } from "../../util/values";
import { REFLECTED_AT, readReflectedAt } from "./annotations";

const OWNS_STAMP = ["fieldsV1", "f:metadata", "f:annotations", `f:${REFLECTED_AT}`];

/** A mirror's `reflected-at` annotation. Undefined if Reflector or anyone but the agent wrote that value. */
export function ownStampOf({ annotations, managedFields = [] }: ObjectMeta): string | undefined {
  const isOurs = managedFields.some((entry) => entry.manager === FIELD_MANAGER && valueAt(entry, OWNS_STAMP));
  return isOurs ? annotations?.[REFLECTED_AT] : undefined;
}

/** The write that left the stamp. It is read from the mirror, so a restart of the agent does not lose it. */
export function lastActionOf(stamp: string | undefined, sources: ObjectRef[]): LastAction | undefined {
  const written = readReflectedAt(stamp ?? "");
  return written && { action: `mirror ${written.write}d`, at: written.at, sources };
}
