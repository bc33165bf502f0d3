import { BudgetExceededError, type WorkBudget } from "../util/interpreter/budget";
import { EvaluationError } from "../util/interpreter/errors";
import { isObject, type Json, member, typeName } from "../util/interpreter/json";
import { MAX_RESULT_BYTES } from "../util/interpreter/limits";
import { sensorFunctions } from "./functions";
import type { Operand, Pipeline, Template, TemplateNode } from "./parse";
import { CHARACTERS_PER_STEP, checkDepth, FailError, type FunctionMap, isTrue } from "./runtime/arguments";
import { checkResultSize, formatValue, type TemplateValue } from "./runtime/format";
import { copyValue, structOf } from "./runtime/struct";

type BranchNode = Extract<TemplateNode, { body: Template }>;
type LoopControl = "break" | "continue" | undefined;

/** What differs between the templates of a Sensor and those of a Helm chart. */
export interface RenderOptions {
  functions: FunctionMap;
  /** What an action prints for null or a missing field. */
  noValue: string;
  maxOutputLength: number;
}

const NO_VALUE = "<no value>";

/** Renders a Sensor's template with the input as `.Input`. As in Argo, an empty result is an error. */
export function renderTemplate(template: Template, input: Json, budget: WorkBudget): string {
  const options = { functions: sensorFunctions(), noValue: NO_VALUE, maxOutputLength: MAX_RESULT_BYTES };
  // Other templates and triggers read the same event.
  const root = { Input: template.changesMaps ? copyValue(chargeDeeply(input, budget)) : input };
  const output = new TemplateRenderer(root, options, budget).render(template);
  if (output === "" || output === NO_VALUE) throw new EvaluationError("it gave no value");
  return output;
}

/** Renders one template once. `root` is the first value of the dot, and the value of `$`. */
export class TemplateRenderer {
  readonly #root: TemplateValue;
  readonly #options: RenderOptions;
  readonly #budget: WorkBudget;
  readonly #variables: { name: string; value: TemplateValue }[];
  #output = "";

  constructor(root: TemplateValue, options: RenderOptions, budget: WorkBudget) {
    this.#root = root;
    this.#options = options;
    this.#budget = budget;
    this.#variables = [{ name: "$", value: root }];
  }

  render(template: Template): string {
    this.#block(template, this.#root);
    return this.#output;
  }

  #block(nodes: Template, dot: TemplateValue): LoopControl {
    return this.#scoped(() => {
      for (const node of nodes) {
        const control = this.#node(node, dot);
        if (control) return control;
      }
      return undefined;
    });
  }

  #scoped(run: () => LoopControl): LoopControl {
    this.#budget.spend();
    const known = this.#variables.length;
    const control = run();
    this.#variables.length = known;
    return control;
  }

  #node(node: TemplateNode, dot: TemplateValue): LoopControl {
    if ("body" in node) return this.#scoped(() => this.#branch(node, dot));
    if (node.type === "text") this.#write(node.text);
    else if (node.type !== "action") return node.type;
    else {
      const value = this.#pipeline(node.pipeline, dot);
      if (node.pipeline.variables.length === 0)
        this.#write(formatValue(chargeDeeply(value, this.#budget) ?? this.#options.noValue));
    }
    return undefined;
  }

  #write(text: string): void {
    this.#budget.spend();
    checkResultSize(this.#output.length + text.length, this.#options.maxOutputLength);
    this.#output += text;
  }

  #branch({ type, pipeline, body, elseBody }: BranchNode, dot: TemplateValue): LoopControl {
    const value = this.#pipeline(pipeline, dot);
    charge(value, this.#budget);
    if (!isTrue(value)) return this.#block(elseBody, dot);
    if (type !== "range") return this.#block(body, type === "with" ? value : dot);

    const [itemName, keyName] = pipeline.variables.toReversed();
    for (const [key, item] of entriesOf(value)) {
      if (itemName) this.#variable(itemName).value = item;
      if (keyName) this.#variable(keyName).value = key;
      if (this.#block(body, item) === "break") break;
    }
    return undefined;
  }

  #pipeline({ commands, variables, declares }: Pipeline, dot: TemplateValue): TemplateValue {
    const [value] = commands.reduce<TemplateValue[]>(
      (piped, command) => [this.#operand(command, dot, piped)],
      [],
    );
    for (const name of variables) {
      if (declares) this.#variables.push({ name, value });
      else this.#variable(name).value = value;
    }
    return value;
  }

  #variable(name: string): { value: TemplateValue } {
    this.#budget.spendOnText(this.#variables.length);
    // A variable that was declared in an operand of `and` or `or` may never have been reached.
    return this.#variables.findLast((variable) => variable.name === name) ?? { value: undefined };
  }

  #operand(operand: Operand, dot: TemplateValue, piped: readonly TemplateValue[] = []): TemplateValue {
    this.#budget.spend();
    if (operand.type === "literal") return operand.value;
    if (operand.type === "fields") {
      const { of, fields } = operand;
      const start =
        typeof of !== "string" ? this.#pipeline(of, dot) : of === "." ? dot : this.#variable(of).value;
      return fields.reduce(fieldOf, start);
    }
    const args: TemplateValue[] = [];
    for (const arg of operand.args) {
      const value = this.#operand(arg, dot);
      const isLogical = operand.name === "and" || operand.name === "or";
      if (isLogical && isTrue(charge(value, this.#budget)) === (operand.name === "or")) return value;
      args.push(value);
    }
    return charge(this.#call(operand.name, [...args, ...piped]), this.#budget);
  }

  #call(name: string, args: readonly TemplateValue[]): TemplateValue {
    const called = this.#options.functions.get(name);
    for (const arg of args) (called?.isShallow ? charge : chargeDeeply)(arg, this.#budget);
    try {
      return called?.call(args, this.#budget);
    } catch (error) {
      if (
        !(error instanceof EvaluationError) ||
        error instanceof BudgetExceededError ||
        error instanceof FailError
      )
        throw error;
      throw new EvaluationError(`${name}: ${error.message}`, error.detail);
    }
  }
}

/** Charges the budget for the size of a function's argument or result, because its work grows with both. */
function charge(value: TemplateValue, budget: WorkBudget): TemplateValue {
  if (typeof value === "string") budget.spend(value.length / CHARACTERS_PER_STEP);
  else if (Array.isArray(value)) budget.spend(value.length / 8);
  else if (isObject(value)) budget.spend(Object.keys(value).length);
  return value;
}

/** A value that holds one part many times is charged for each, so whatever then walks through it is bounded. */
function chargeDeeply<Value extends TemplateValue>(value: Value, budget: WorkBudget, depth = 0): Value {
  checkDepth(depth);
  charge(structOf(value)?.text ?? value, budget);
  if (isObject(value)) for (const key of Object.keys(value)) budget.spend(key.length / CHARACTERS_PER_STEP);
  if (typeof value === "object" && value !== null)
    for (const item of Object.values(value)) chargeDeeply(item, budget, depth + 1);
  return value;
}

function fieldOf(value: TemplateValue, field: string): TemplateValue {
  const struct = structOf(value);
  if (struct && Object.hasOwn(struct.getters, field)) return struct.getters[field]?.();
  if (!struct && (value === undefined || isObject(value))) return member(value, field);
  throw new EvaluationError(`${struct?.type ?? typeName(value)} has no field ${field}`);
}

function entriesOf(value: TemplateValue): Iterable<[Json, TemplateValue]> {
  if (Array.isArray(value)) return value.entries();
  if (isObject(value))
    return Object.keys(value)
      .sort()
      .map((key) => [key, value[key]]);
  throw new EvaluationError(`range cannot go over ${typeName(value)}`);
}
