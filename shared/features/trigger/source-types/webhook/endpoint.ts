import type { WorkBudget } from "../../../../util/interpreter/budget";
import { ParseError } from "../../../../util/interpreter/errors";
import { parseRegex, type Regex } from "../../language/regex";

/** Reads the variables of gorilla/mux, `{id}` and `{id:[0-9]+}`. Returns undefined if the endpoint has none. */
export function parseEndpointPattern(endpoint: string, budget: WorkBudget): Regex | undefined {
  if (!/[{}]/.test(endpoint)) return undefined;
  let [source, variable, depth] = ["", "", 0];
  for (const character of endpoint) {
    if (character === "}" && --depth < 0) break;
    if (depth > 0) variable += character;
    else if (character === "}") [source, variable] = [source + patternOf(variable), ""];
    else if (character !== "{") source += character.replace(/[\\.+*?()|[\]^$]/, "\\$&");
    if (character === "{") depth++;
  }
  if (depth !== 0) throw new ParseError("its braces are not balanced");
  return parseRegex(`^${source}$`, budget);
}

function patternOf(variable: string): string {
  const [, name, pattern = "[^/]+"] = /^([^:]*)(?::(.*))?$/s.exec(variable) ?? [];
  if (!name || !pattern) throw new ParseError("expected a variable such as {id} or {id:[0-9]+}");
  return `(?:${pattern})`;
}
