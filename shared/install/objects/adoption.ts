import type { ManagedFieldsEntry } from "../../kube/objects";
import { isRecord } from "../../util/values";
import { INSTALLER } from "./manifest";

/** Gives the installer the fields of `kubectl apply`, client-side or server-side. Undefined if kubectl applied none. */
export function adoptKubectlFields(entries: readonly ManagedFieldsEntry[]): object[] | undefined {
  const applied = entries.find(isKubectlApply);
  if (!applied) return undefined;
  const ours = entries.filter((entry) => isKubectlApply(entry) || entry.manager === INSTALLER);
  const fieldsV1 = ours.map((entry) => ("fieldsV1" in entry ? entry.fieldsV1 : undefined)).reduce(union);
  return [
    ...entries.filter((entry) => !ours.includes(entry)),
    { ...applied, manager: INSTALLER, operation: "Apply", fieldsV1 },
  ];
}

function isKubectlApply({ manager, operation }: ManagedFieldsEntry): boolean {
  return manager === "kubectl-client-side-apply" || (manager === "kubectl" && operation === "Apply");
}

function union(a: unknown, b: unknown): unknown {
  if (!isRecord(a) || !isRecord(b)) return a ?? b;
  return Object.fromEntries(Object.keys({ ...a, ...b }).map((key) => [key, union(a[key], b[key])]));
}
