import type { WorkBudget } from "../../util/interpreter/budget";
import { EvaluationError } from "../../util/interpreter/errors";
import { compare, isNumeric, parseNumber } from "../../util/interpreter/json";
import {
  asInteger,
  type FunctionTable,
  fixed,
  MAX_ARGUMENTS,
  metered,
  onStrings,
  type TemplateFunction,
  variadic,
} from "../runtime/arguments";
import { formatValue, type TemplateValue } from "../runtime/format";

/** A numerator, and a denominator that is a power of ten. */
type Decimal = readonly [bigint, bigint];

/** Sprig's decimal library rounds a quotient to 16 places. */
const QUOTIENT_SCALE = 10n ** 16n;
const STEPS_PER_DECIMAL = 50;

export const NUMBER_FUNCTIONS: FunctionTable = {
  add: variadic(0, (...terms) => fromInt64(terms.map(toInt64).reduce((a, b) => a + b, 0n))),
  add1: fixed((value) => fromInt64(toInt64(value) + 1n)),
  add1f: fixed((value) => fromDecimal(addDecimals(toDecimal(value), [1n, 1n]))),
  addf: decimal(addDecimals),
  atoi: onStrings((text) => (/^[+-]?\d{1,19}$/.test(text) ? fromInt64(BigInt(text)) : 0)),
  ceil: fixed((value) => Math.ceil(toFloat(value))),
  div: fixed((a, b) => fromInt64(toInt64(a) / divisor(toInt64(b)))),
  divf: decimal(([a, aScale], [b, bScale]) => {
    const doubled = (2n * a * bScale * QUOTIENT_SCALE) / divisor(b * aScale);
    return [(doubled + (doubled < 0n ? -1n : 1n)) / 2n, QUOTIENT_SCALE];
  }),
  float64: fixed(toFloat),
  floor: fixed((value) => Math.floor(toFloat(value))),
  int: fixed((value) => fromInt64(toInt64(value))),
  int64: fixed((value) => fromInt64(toInt64(value))),
  max: integer((a, b) => (compare(a, b) > 0 ? a : b)),
  maxf: variadic(1, (...values) => Math.max(...values.map(toFloat))),
  min: integer((a, b) => (compare(a, b) < 0 ? a : b)),
  minf: variadic(1, (...values) => Math.min(...values.map(toFloat))),
  mod: fixed((a, b) => fromInt64(toInt64(a) % divisor(toInt64(b)))),
  mul: integer((a, b) => BigInt.asIntN(64, a * b)),
  mulf: decimal(([a, aScale], [b, bScale]) => [a * b, aScale * bScale]),
  round: variadic(2, (value, places, from = 0.5) => {
    const scale = 10 ** asInteger(places);
    const scaled = toFloat(value) * scale;
    return (scaled % 1 >= toFloat(from) ? Math.ceil(scaled) : Math.floor(scaled)) / scale;
  }),
  seq: { arity: [0, 3], call: (args, budget) => seq(budget, args.map(asInteger)).join(" ") },
  sub: fixed((a, b) => fromInt64(toInt64(a) - toInt64(b))),
  subf: decimal((a, [b, scale]) => addDecimals(a, [-b, scale])),
  toDecimal: fixed((value) => {
    const text = formatValue(value);
    return /^[+-]?[0-7]+$/.test(text) ? fromInt64(toInt64(text.replace(/^[+-]?/, "$&0o"))) : 0;
  }),
  until: metered((budget, count) => range(budget, 0, asInteger(count), Math.sign(asInteger(count)))),
  untilStep: metered((budget, start, stop, step) =>
    range(budget, asInteger(start), asInteger(stop), asInteger(step)),
  ),
};

/** As in sprig, what is not a number counts as 0. Text may be hexadecimal, or octal with a leading zero. */
function toInt64(value: TemplateValue): bigint {
  if (typeof value === "number") return Number.isFinite(value) ? BigInt(Math.trunc(value)) : 0n;
  if (typeof value === "bigint" || typeof value === "boolean") return BigInt(value);
  if (typeof value !== "string" || value.length > 70) return 0n;
  const [, sign, digits = "0"] =
    /^([+-]?)(0x[\da-f]+|0b[01]+|0o?[0-7]+|[1-9]\d*)(?:\.0+)?$/i.exec(value) ?? [];
  const number = BigInt(digits.replace(/^0(?=\d)/, "0o")) * (sign === "-" ? -1n : 1n);
  return number === BigInt.asIntN(64, number) ? number : 0n;
}

/** Wraps around as Go's `int64` does. */
export function fromInt64(value: bigint): number | bigint {
  const wrapped = BigInt.asIntN(64, value);
  return Number.isSafeInteger(Number(wrapped)) ? Number(wrapped) : wrapped;
}

function toFloat(value: TemplateValue): number {
  if (typeof value === "string") return Number(parseNumber(value) ?? 0);
  return isNumeric(value) || typeof value === "boolean" ? Number(value) : 0;
}

function divisor(value: bigint): bigint {
  if (value === 0n) throw new EvaluationError("it divides by zero");
  return value;
}

function integer(combine: (a: bigint, b: bigint) => bigint): TemplateFunction {
  return variadic(1, (...values) => fromInt64(values.map(toInt64).reduce(combine)));
}

/** Sprig calculates in decimal, so that 0.1 and 0.2 make 0.3. */
function decimal(combine: (a: Decimal, b: Decimal) => Decimal): TemplateFunction {
  return {
    arity: [1, MAX_ARGUMENTS],
    call(values, budget) {
      // The digits grow with each operand.
      budget.spend(STEPS_PER_DECIMAL * values.length + values.length ** 2);
      return fromDecimal(values.map(toDecimal).reduce(combine));
    },
  };
}

function toDecimal(value: TemplateValue): Decimal {
  const number = toFloat(value);
  if (!Number.isFinite(number)) throw new EvaluationError("the number is not finite");
  const [mantissa = "", exponent] = number.toExponential().split("e");
  const [whole, fraction = ""] = mantissa.split(".");
  const shift = BigInt(Number(exponent) - fraction.length);
  const digits = BigInt(whole + fraction);
  return shift < 0n ? [digits, 10n ** -shift] : [digits * 10n ** shift, 1n];
}

function fromDecimal([digits, scale]: Decimal): number {
  return Number(`${digits}e-${String(scale).length - 1}`);
}

function addDecimals([a, aScale]: Decimal, [b, bScale]: Decimal): Decimal {
  const scale = aScale > bScale ? aScale : bScale;
  return [a * (scale / aScale) + b * (scale / bScale), scale];
}

function range(budget: WorkBudget, start: number, stop: number, step: number): number[] {
  const length = step === 0 ? 0 : Math.max(0, Math.ceil((stop - start) / step));
  budget.spend(length);
  return Array.from({ length }, (_, index) => start + index * step);
}

/** Takes `END`, `START END` or `START STEP END`, as the shell's command does. */
function seq(budget: WorkBudget, args: readonly number[]): number[] {
  const end = args.at(-1);
  if (end === undefined) return [];
  const [start = 1, step] = args.slice(0, -1);
  const direction = end < start ? -1 : 1;
  return range(budget, start, end + direction, step ?? direction);
}
