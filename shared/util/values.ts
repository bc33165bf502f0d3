/** The steps from a value to one of its parts, such as `["spec", "containers", 0]`. */
export type Path = readonly (string | number)[];

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Undefined if any step is missing or of another type. */
export function valueAt(root: unknown, path: Path): unknown {
  return path.reduce<unknown>((value, step) => childOf(value, step), root);
}

function childOf(value: unknown, step: string | number): unknown {
  if (Array.isArray(value)) return typeof step === "number" ? value[step] : undefined;
  return isRecord(value) ? value[step] : undefined;
}
