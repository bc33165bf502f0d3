import { isNumeric, isObject, type Json } from "../../util/interpreter/json";
import {
  asString,
  FailError,
  type FunctionTable,
  fixed,
  isTrue,
  shallow,
  variadic,
} from "../runtime/arguments";
import { formatValue, type TemplateValue } from "../runtime/format";
import { copyValue, structOf } from "../runtime/struct";

export const VALUE_FUNCTIONS: FunctionTable = {
  ...shallow({
    all: variadic(0, (...values) => values.every(isTrue)),
    any: variadic(0, (...values) => values.some(isTrue)),
    coalesce: variadic(0, (...values) => values.find(isTrue)),
    default: variadic(1, (fallback, given) => (isTrue(given) ? given : fallback)),
    empty: fixed((value) => !isTrue(value)),
    kindIs: fixed((kind, value) => isNamed(asString(kind), typeOf(value).kind, value)),
    kindOf: fixed((value) => typeOf(value).kind),
    ternary: fixed((ifTrue, ifFalse, condition) => (isTrue(condition) ? ifTrue : ifFalse)),
    typeIs: fixed((type, value) => isNamed(asString(type), typeOf(value).type, value)),
    typeIsLike: fixed(
      (type, value) =>
        isNamed(asString(type), typeOf(value).type, value) || `*${type}` === typeOf(value).type,
    ),
    typeOf: fixed((value) => typeOf(value).type),
  }),
  deepCopy: fixed((value) => copyValue(value ?? null)),
  deepEqual: fixed((a, b) => identityOf(a) === identityOf(b)),
  fail: fixed((message) => {
    throw new FailError("it called fail", asString(message));
  }),
};

/** A text that two values share only if they are deeply equal. */
export function identityOf(value: TemplateValue): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(identityOf).join()}]`;
  if (!isObject(value) || structOf(value)) return formatValue(value);
  const members: [string, Json][] = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return `{${members.map(identityOf).join()}}`;
}

/** The names that Go has for a value that was read from JSON. */
function typeOf(value: TemplateValue): { type: string; kind: string } {
  if (value === undefined || value === null) return { type: "<nil>", kind: "invalid" };
  if (Array.isArray(value)) return { type: "[]interface {}", kind: "slice" };
  if (isObject(value)) return structOf(value) ?? { type: "map[string]interface {}", kind: "map" };
  const type = isNumeric(value) ? "float64" : typeof value === "string" ? "string" : "bool";
  return { type, kind: type };
}

/** There is one type of number here, so a whole number also passes for Go's integers. */
function isNamed(wanted: string, name: string, value: TemplateValue): boolean {
  return (
    wanted === name || (/^int(64)?$/.test(wanted) && isNumeric(value) && Number.isInteger(Number(value)))
  );
}
