/** What Flux's `postBuild` puts in place of `${NAME}`. */
export interface Variables {
  values: ReadonlyMap<string, string>;
  /** False if a source that we cannot see may set more, so that a default may not apply. */
  isComplete: boolean;
}

const EXPRESSION = /\$?\$\{([^{}]*)\}/g;
const OPERATION = /^([A-Za-z_]\w*)(?:(:?[=-])(.*)|(\/\/?)([^/*?[\\]+)(?:\/(.*))?)?$/s;
const MAX_TEXT_LENGTH = 1000;

/** Fills in `${V}`, `${V:=x}` and `${V/a/b}`. What stays unknown is left as it is, and so is the escape `$${V}`. */
export function substitute(text: string, { values, isComplete }: Variables): string {
  if (text.length > MAX_TEXT_LENGTH) return text;
  return text.replace(EXPRESSION, (whole, expression: string) => {
    const [, name, otherwise, fallback = "", slashes, from = "", to = ""] = OPERATION.exec(expression) ?? [];
    if (whole.startsWith("$$") || !name) return whole;
    const value = values.get(name);
    if (value === undefined) return otherwise && isComplete ? fallback : whole;
    if (otherwise) return value || fallback;
    if (!slashes) return value;
    return slashes === "/" ? value.replace(from, () => to) : value.replaceAll(from, () => to);
  });
}

/** A name with `*` for each variable that is still in it. Undefined for a template, a ciphertext or an escape. */
export function namePattern(name: string): string | undefined {
  if (name.length > MAX_TEXT_LENGTH || name.includes("*")) return undefined;
  const pattern = name.replace(EXPRESSION, (whole) => (whole.startsWith("$$") ? whole : "*"));
  return /\{\{|\$\{|^ENC\[/.test(pattern) ? undefined : pattern;
}

export function isPattern({ name }: { name: string }): boolean {
  return name.includes("*");
}
