import { Scanner } from "../../../util/interpreter/scanner";

/** Which dependencies must have an event before a trigger fires. */
export type TriggerCondition = string | { join: "and" | "or"; parts: readonly TriggerCondition[] };

const MAX_CONDITION_LENGTH = 4096;

export function parseCondition(text: string): TriggerCondition {
  const scanner = new Scanner(text, MAX_CONDITION_LENGTH);
  const joined = (
    join: "and" | "or",
    operator: string,
    parsePart: () => TriggerCondition,
  ): TriggerCondition => {
    const first = parsePart();
    const parts = [first];
    while (scanner.skipSpace().take(operator)) parts.push(parsePart());
    return parts.length === 1 ? first : { join, parts };
  };
  const either = (): TriggerCondition => joined("or", "||", () => joined("and", "&&", term));
  const term = (): TriggerCondition => {
    if (!scanner.skipSpace().take("(")) return scanner.expect(/[^\s()&|!]+/y, "the name of a dependency");
    const inner = scanner.nested(either);
    scanner.expect(")");
    return inner;
  };
  const condition = either();
  return scanner.done ? condition : scanner.expected('"&&" or "||"');
}

export function namesIn(condition: TriggerCondition): string[] {
  return typeof condition === "string" ? [condition] : [...new Set(condition.parts.flatMap(namesIn))];
}

export function mentions(condition: TriggerCondition, name: string): boolean {
  return typeof condition === "string"
    ? condition === name
    : condition.parts.some((part) => mentions(part, name));
}

/** What must still arrive. Undefined once the condition is met. */
export function outstanding(
  condition: TriggerCondition,
  has: (name: string) => boolean,
): TriggerCondition | undefined {
  if (typeof condition === "string") return has(condition) ? undefined : condition;
  const parts = condition.parts.map((part) => outstanding(part, has)).filter((part) => part !== undefined);
  if (condition.join === "or" && parts.length < condition.parts.length) return undefined;
  return parts.length > 1 ? { join: condition.join, parts } : parts[0];
}

/** `push and (review or override)` */
export function describeCondition(condition: TriggerCondition): string {
  if (typeof condition === "string") return condition;
  const parts = condition.parts.map((part) =>
    typeof part === "string" ? part : `(${describeCondition(part)})`,
  );
  return parts.join(` ${condition.join} `);
}
