import { randomBytes, randomInt, randomUUID } from "node:crypto";
import { EvaluationError } from "../../util/interpreter/errors";
import {
  asInteger,
  asSize,
  asString,
  type FunctionTable,
  fixed,
  metered,
  type TemplateFunction,
} from "../runtime/arguments";

const PRINTABLE = String.fromCharCode(...Array.from({ length: 95 }, (_, index) => 32 + index));
/** The widest range that Node draws from. */
const MAX_RANGE = 2 ** 48 - 1;

export const RANDOM_FUNCTIONS: FunctionTable = {
  randAlpha: randomText(/[a-z]/i),
  randAlphaNum: randomText(/[a-z\d]/i),
  randAscii: randomText(/./),
  randBytes: metered((budget, count) => {
    budget.spend(asSize(count));
    return randomBytes(asSize(count)).toString("base64");
  }),
  randInt: fixed((min, max) => {
    const range = asInteger(max) - asInteger(min);
    if (range <= 0) throw new EvaluationError("the second number must be larger than the first");
    return asInteger(min) + randomInt(Math.min(range, MAX_RANGE));
  }),
  randNumeric: randomText(/\d/),
  shuffle: metered((budget, text) => {
    budget.spend(asString(text).length * 4);
    return Array.from(asString(text), (character) => ({ character, rank: Math.random() }))
      .sort((a, b) => a.rank - b.rank)
      .map(({ character }) => character)
      .join("");
  }),
  uuidv4: fixed(() => randomUUID()),
};

function randomText(allowed: RegExp): TemplateFunction {
  const alphabet = [...PRINTABLE].filter((character) => allowed.test(character));
  return metered((budget, count) => {
    budget.spend(asSize(count));
    return Array.from({ length: asSize(count) }, () => alphabet[randomInt(alphabet.length)]).join("");
  });
}
