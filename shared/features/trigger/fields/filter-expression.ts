import { type Expression, parseExpression } from "../language/expression";
import type { SpecField } from "./spec-field";

/** Reads an event's `filter.expression`. `names` are the payload's fields that it may use, besides `metadata`. */
export function readFilterExpression(filter: SpecField, names: readonly string[]): Expression | undefined {
  return filter
    .whenAbsent("every event passes")
    .members("expression")
    .expression.parsed("Expression", (text, budget) =>
      parseExpression(text, "expr", [...names, "metadata"], budget),
    );
}
