import { itemName, type PathSteps, stepsOf } from "../../kube/field-path";
import type { ObjectRef } from "../../kube/objects";
import type { Path } from "../../util/values";
import { isRecord, valueAt } from "../../util/values";
import type { Manifest } from "../parse/manifest";

// Each function here finds the line of a field that a finding names, or undefined if the manifest lacks it.

interface ManifestField {
  path: Path;
  /** Like `path`, but a list's items go by name. */
  steps: PathSteps;
  value: unknown;
}

const cache = new WeakMap<Manifest, ManifestField[]>();

/** `suffix` is the end of a field path. For a field that has been removed, this gives the line of its parent. */
export function lineOfField(manifest: Manifest, suffix: string, group?: string): number | undefined {
  const fields = fieldsOf(manifest).filter(({ steps }) => !group || steps.includes(group));
  for (let wanted = stepsOf(suffix); wanted.length > 0; wanted = wanted.slice(0, -1)) {
    const found = fields.find(({ steps }) =>
      wanted.every((step, at) => steps.at(at - wanted.length) === step),
    );
    if (found) return manifest.spanOf(found.path).start.line;
  }
  return undefined;
}

/** A live Secret's `data` may be written as `stringData`. */
export function lineOfContent(manifest: Manifest, field: string): number | undefined {
  const steps = stepsOf(field);
  const paths = steps[0] === "data" ? [["stringData", ...steps.slice(1)], steps] : [steps];
  const path = paths.find((one) => valueAt(manifest.value, one) !== undefined);
  return path && manifest.spanOf(path).start.line;
}

/** Where a workload mounts a ConfigMap or a Secret, or reads it into its environment. */
export function lineOfReference(manifest: Manifest, { kind, name }: ObjectRef): number | undefined {
  const found = fieldsOf(manifest).find(
    ({ steps, value }) => value === name && steps.at(-2)?.toLowerCase().startsWith(kind.toLowerCase()),
  );
  return found && manifest.spanOf(found.path).start.line;
}

/** Everything under `spec`, the shallowest first. */
function fieldsOf(manifest: Manifest): ManifestField[] {
  const cached = cache.get(manifest);
  if (cached) return cached;
  const fields: ManifestField[] = [{ path: ["spec"], steps: ["spec"], value: manifest.value.spec }];
  for (const { path, steps, value } of fields) {
    const children = Array.isArray(value) ? value.entries() : Object.entries(isRecord(value) ? value : {});
    for (const [step, child] of children) {
      const name = typeof step === "number" ? (itemName(steps.at(-1), child) ?? String(step)) : step;
      fields.push({ path: [...path, step], steps: [...steps, name], value: child });
    }
  }
  cache.set(manifest, fields);
  return fields;
}
