import type { ObjectRef } from "../../kube/objects";

export function argoFinalizer(kind: string): string {
  return `${kind.toLowerCase()}-controller`;
}

/** The command that removes Argo's finalizer, and fails if the list of finalizers has changed since. */
export function releaseCommand({ kind, namespace, name }: ObjectRef, finalizers: readonly string[]): string {
  const value = argoFinalizer(kind);
  const path = `/metadata/finalizers/${finalizers.indexOf(value)}`;
  const patch = JSON.stringify([
    { op: "test", path, value },
    { op: "remove", path },
  ]);
  return `kubectl patch ${kind.toLowerCase()}s.argoproj.io ${name} -n ${namespace} --type=json -p '${patch}'`;
}
