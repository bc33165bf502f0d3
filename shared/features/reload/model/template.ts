import { isRecord } from "../../../util/values";
import { digestOf } from "./content";
import { isStampAnnotation, isStampVariable, type Stamp } from "./stamps";

export type ObjectFields = Record<string, unknown>;

export function fieldsAt(root: unknown, ...path: string[]): ObjectFields {
  const value = path.reduce((outer, key) => (isRecord(outer) ? outer[key] : undefined), root);
  return isRecord(value) ? value : {};
}

function listAt(fields: ObjectFields, key: string): ObjectFields[] {
  const value = fields[key];
  return Array.isArray(value) ? value.filter(isRecord) : [];
}

/** A workload's pod template, whole. Empty for an Argo Rollout that borrows another workload's. */
export function templateOf(workload: ObjectFields): ObjectFields {
  const spec = fieldsAt(workload, "spec");
  return spec.jobTemplate ? fieldsAt(spec, "jobTemplate", "spec", "template") : fieldsAt(spec, "template");
}

/** Equal for templates that differ only in their stamps. */
export function templateHashOf(template: ObjectFields): string {
  const { metadata, spec } = { metadata: fieldsAt(template, "metadata"), spec: fieldsAt(template, "spec") };
  const annotations = Object.entries(fieldsAt(metadata, "annotations")).filter(
    ([key]) => !isStampAnnotation(key),
  );
  const containers = listAt(spec, "containers").map((container) => [
    { ...container, env: undefined },
    listAt(container, "env").filter(({ name }) => !isStampVariable(String(name))),
  ]);
  return digestOf(JSON.stringify([metadata.labels, annotations, { ...spec, containers }]));
}

/** A copy of the template with the stamps on it. */
export function withStamps(template: ObjectFields, stamps: readonly Stamp[]): ObjectFields {
  const { metadata, spec } = { metadata: fieldsAt(template, "metadata"), spec: fieldsAt(template, "spec") };
  const containers = listAt(spec, "containers").map((container) => {
    const own = stamps.filter((stamp) => stamp.container === container.name);
    return own.length > 0
      ? { ...container, env: own.reduce(withVariable, listAt(container, "env")) }
      : container;
  });
  const annotations = { ...fieldsAt(metadata, "annotations"), ...annotationsOf(stamps) };
  return { ...template, metadata: { ...metadata, annotations }, spec: { ...spec, containers } };
}

/** The stamps as a strategic merge patch of a template. */
export function stampPatch(stamps: readonly Stamp[]): ObjectFields {
  const names = new Set(stamps.flatMap(({ container }) => container ?? []));
  const containers = [...names].map((name) => ({
    name,
    env: stamps
      .filter(({ container }) => container === name)
      .map(({ name, value }) => (value === undefined ? { name, $patch: "delete" } : { name, value })),
  }));
  const annotations = annotationsOf(stamps);
  return {
    ...(Object.keys(annotations).length > 0 && { metadata: { annotations } }),
    ...(containers.length > 0 && { spec: { containers } }),
  };
}

function annotationsOf(stamps: readonly Stamp[]): ObjectFields {
  return Object.fromEntries(
    stamps.flatMap(({ container, name, value }) => (container === undefined ? [[name, value]] : [])),
  );
}

function withVariable(env: ObjectFields[], { name, value }: Stamp): ObjectFields[] {
  const index = env.findIndex((entry) => entry.name === name);
  return env.toSpliced(index < 0 ? env.length : index, 1, ...(value === undefined ? [] : [{ name, value }]));
}
