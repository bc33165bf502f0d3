import { EvaluationError } from "../../util/interpreter/errors";
import type { Json } from "../../util/interpreter/json";
import { asList, asSize, type FunctionTable, fixed, isTrue, shallow, variadic } from "../runtime/arguments";
import { formatValue, type TemplateValue } from "../runtime/format";
import { textsOf } from "./strings";
import { identityOf } from "./values";

const append = fixed((items, item) => [...asList(items), item ?? null]);

export const LIST_FUNCTIONS: FunctionTable = {
  ...shallow({
    append,
    chunk: fixed((size, items) => chunk(asSize(size), asList(items))),
    concat: variadic(0, (...lists) => lists.flatMap(asList)),
    first: fixed((items) => asList(items)[0]),
    initial: fixed((items) => asList(items).slice(0, -1)),
    last: fixed((items) => asList(items).at(-1)),
    list: variadic(0, (...items) => items.map((item) => item ?? null)),
    prepend: fixed((items, item) => [item ?? null, ...asList(items)]),
    push: append,
    rest: fixed((items) => asList(items).slice(1)),
    reverse: fixed((items) => asList(items).toReversed()),
  }),
  compact: fixed((items) => asList(items).filter(isTrue)),
  has: fixed((item, items) => identitiesOf(asList(items ?? [])).has(identityOf(item))),
  sortAlpha: fixed((items) => (Array.isArray(items) ? textsOf(items).sort() : [formatValue(items)])),
  uniq: fixed((items) => [...new Map(asList(items).map((item) => [identityOf(item), item])).values()]),
  without: variadic(1, (items, ...unwanted) => {
    const identities = identitiesOf(unwanted);
    return asList(items).filter((item) => !identities.has(identityOf(item)));
  }),
};

function identitiesOf(items: readonly TemplateValue[]): Set<string> {
  return new Set(items.map(identityOf));
}

function chunk(size: number, items: readonly Json[]): Json[] {
  if (size === 0) throw new EvaluationError("the size is zero");
  const length = Math.ceil(items.length / size);
  return Array.from({ length }, (_, index) => items.slice(index * size, (index + 1) * size));
}
