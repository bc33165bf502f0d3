import type { KubeObject } from "../../kube/objects";
import { isRecord } from "../../util/values";

export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

/**
 * For each client that has applied a live object, the part of it that was applied. Unlike the object itself,
 * that holds no defaults and nothing that others added.
 */
export function appliedParts(live: KubeObject): unknown[] {
  const { annotations, managedFields = [] } = live.metadata;
  const serverSide = managedFields.filter(
    ({ operation, subresource }) => operation === "Apply" && !subresource,
  );
  return [
    parseJson(annotations?.[LAST_APPLIED]),
    ...serverSide.map((entry) => ownedPart(live, fieldsOf(entry))),
  ].filter(isRecord);
}

/** Whether an autoscaler, or `kubectl scale`, has taken over the number of replicas. */
export function isScaledByOthers({ metadata: { managedFields = [] } }: KubeObject): boolean {
  return managedFields.some(({ subresource }) => subresource === "scale");
}

function fieldsOf(entry: unknown): unknown {
  return isRecord(entry) ? entry.fieldsV1 : undefined;
}

/**
 * The part of a value that a `fieldsV1` set covers. In the set, `f:NAME` is a field and `k:{...}` is a list's
 * item. An empty set owns the whole value.
 */
function ownedPart(value: unknown, fields: unknown): unknown {
  if (!isRecord(fields)) return undefined;
  const steps = Object.entries(fields);
  if (steps.length === 0) return isRecord(value) || Array.isArray(value) ? null : value;
  if (isRecord(value)) {
    const owned = steps.filter(([step]) => step.startsWith("f:") && Object.hasOwn(value, step.slice(2)));
    return Object.fromEntries(
      owned.map(([step, inner]) => [step.slice(2), ownedPart(value[step.slice(2)], inner)]),
    );
  }
  return (Array.isArray(value) ? steps : []).flatMap(([step, inner]) => {
    const keys = step.startsWith("k:") ? parseJson(step.slice(2)) : undefined;
    if (!isRecord(keys) || !Array.isArray(value)) return [];
    const item = value.find(
      (one) => isRecord(one) && Object.keys(keys).every((key) => one[key] === keys[key]),
    );
    return item ? [ownedPart(item, inner)] : [];
  });
}

function parseJson(json: string | undefined): unknown {
  try {
    return JSON.parse(json ?? "");
  } catch {
    return undefined;
  }
}
