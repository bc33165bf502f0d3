import type { StringMap } from "../../../kube/objects";
import { differingKeys } from "../../common/mirror-comparison";
import { allowsMirrorIn, isChosen } from "../../reflect/annotations";
import { digestsByKey } from "./content";
import type { ConfigSource } from "./source";

export interface MirrorNamespace {
  name: string;
  /** Undefined if the agent cannot see them. */
  labels: StringMap | undefined;
  /** It matches `--reflect-excluded-namespaces`. */
  excluded: boolean;
}

/**
 * Whether a mirror equals the object that it names as its source. This is all that reload learns from another
 * namespace.
 *
 * Anyone can declare a mirror of any Secret, fill it with a guess, and see whether their workload restarts. So
 * a source that does not allow the mirror's namespace gives undefined, exactly as one that does not exist.
 */
export function isMirrorInSync(
  mirror: ConfigSource,
  original: ConfigSource | undefined,
  namespaceOf: (name: string) => MirrorNamespace,
): boolean | undefined {
  const rules = original?.reflection;
  if (!original || !rules || rules.problems.length > 0) return undefined;
  const [from, to] = [namespaceOf(original.meta.namespace ?? ""), namespaceOf(mirror.meta.namespace ?? "")];
  if (from.excluded || to.excluded || allowsMirrorIn(rules, to) !== "yes") return undefined;
  const isMirrored = (key: string): boolean => isChosen(rules.keys, key);
  return differingKeys(digestsByKey(original), digestsByKey(mirror), isMirrored).length === 0;
}
