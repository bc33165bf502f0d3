import type { FunctionTable, TemplateFunction } from "../runtime/arguments";
import { BUILTIN_FUNCTIONS } from "../runtime/builtins";
import { formatValue } from "../runtime/format";
import { DATE_FUNCTIONS } from "./dates";
import { ENCODING_FUNCTIONS } from "./encodings";
import { LIST_FUNCTIONS } from "./lists";
import { MAP_FUNCTIONS } from "./maps";
import { NUMBER_FUNCTIONS } from "./numbers";
import { PATH_FUNCTIONS } from "./paths";
import { RANDOM_FUNCTIONS } from "./random";
import { REGEX_FUNCTIONS } from "./regex";
import { SEMVER_FUNCTIONS } from "./semver";
import { STRING_FUNCTIONS } from "./strings";
import { VALUE_FUNCTIONS } from "./values";
import { WORD_FUNCTIONS } from "./words";

const PLAIN: FunctionTable = {
  ...BUILTIN_FUNCTIONS,
  ...DATE_FUNCTIONS,
  ...ENCODING_FUNCTIONS,
  ...LIST_FUNCTIONS,
  ...MAP_FUNCTIONS,
  ...NUMBER_FUNCTIONS,
  ...PATH_FUNCTIONS,
  ...RANDOM_FUNCTIONS,
  ...REGEX_FUNCTIONS,
  ...SEMVER_FUNCTIONS,
  ...STRING_FUNCTIONS,
  ...VALUE_FUNCTIONS,
  ...WORD_FUNCTIONS,
};

/** These can make an object or a call for each character, which costs far more than copying it. */
const SLOW_ON_TEXT = new Set(
  `b32dec b32enc camelcase clean dir indent initials kebabcase nindent quote regexQuoteMeta snakecase split splitn
  swapcase trimAll untitle upper urlJoin urlParse wrap wrapWith`.split(/\s+/),
);

function chargedPerCharacter(slow: TemplateFunction): TemplateFunction {
  return {
    ...slow,
    call(args, budget) {
      for (const arg of args) budget.spend(formatValue(arg).length);
      return slow.call(args, budget);
    },
  };
}

const DEFINED: FunctionTable = Object.fromEntries(
  Object.entries(PLAIN).map(([name, one]) => [name, SLOW_ON_TEXT.has(name) ? chargedPerCharacter(one) : one]),
);

/** These fail on bad input with or without `must` before their names. */
const SAME_WITH_MUST = `append chunk compact deepCopy first has initial last merge mergeOverwrite prepend push regexFind regexFindAll
  regexReplaceAll regexReplaceAllLiteral regexSplit rest reverse slice toJson toPrettyJson toRawJson uniq without`;

const ALIASES: Readonly<Record<string, string>> = {
  biggest: "max",
  date_in_zone: "dateInZone",
  date_modify: "dateModify",
  must_date_modify: "mustDateModify",
  osBase: "base",
  osClean: "clean",
  osDir: "dir",
  osExt: "ext",
  osIsAbs: "isAbs",
  trimall: "trimAll",
  tuple: "list",
  ...Object.fromEntries(
    SAME_WITH_MUST.split(/\s+/).map((name) => [`must${name.charAt(0).toUpperCase()}${name.slice(1)}`, name]),
  ),
};

/**
 * Go's built-in functions and those of sprig 3.3, but for the ones that `whyRefused` names. A name that starts with a
 * dot is a method, whose first argument is its receiver.
 */
export const SPRIG_FUNCTIONS: FunctionTable = {
  ...DEFINED,
  ...Object.fromEntries(
    Object.entries(ALIASES).flatMap(([alias, name]) => (DEFINED[name] ? [[alias, DEFINED[name]]] : [])),
  ),
};
