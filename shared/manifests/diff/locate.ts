import { itemName, type Steps, stepsOf } from "../../kube/field-path";
import type { ObjectRef } from "../../kube/objects";
import type { Path } from "../../util/values";
import { isRecord, valueAt } from "../../util/values";
import type { Manifest } from "../parse/manifest";

// Where in a manifest a field is that the agent names. Each gives a line, or undefined if it is not there.

interface Field {
  path: Path;
  /** The same, with a list's items by their names. */
  steps: Steps;
  value: unknown;
}

const known = new WeakMap<Manifest, Field[]>();

/** `ending` is the end of a path. A field that has been removed is found by what held it. */
export function lineOfField(manifest: Manifest, ending: string, group?: string): number | undefined {
  const fields = fieldsOf(manifest).filter(({ steps }) => !group || steps.includes(group));
  for (let wanted = stepsOf(ending); wanted.length > 0; wanted = wanted.slice(0, -1)) {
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
function fieldsOf(manifest: Manifest): Field[] {
  const remembered = known.get(manifest);
  if (remembered) return remembered;
  const fields: Field[] = [{ path: ["spec"], steps: ["spec"], value: manifest.value.spec }];
  for (const { path, steps, value } of fields) {
    const children = Array.isArray(value) ? value.entries() : Object.entries(isRecord(value) ? value : {});
    for (const [step, child] of children) {
      const name = typeof step === "number" ? (itemName(steps.at(-1), child) ?? String(step)) : step;
      fields.push({ path: [...path, step], steps: [...steps, name], value: child });
    }
  }
  known.set(manifest, fields);
  return fields;
}
