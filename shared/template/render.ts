import { EventFault } from "../util/interpreter/errors";
import type { Fuel } from "../util/interpreter/fuel";
import { isObject, type Json, member, typeName } from "../util/interpreter/json";
import { show, type Value, withinResultLimit } from "./format";
import { FUNCTIONS, isTrue } from "./functions";
import type { Node, Pipeline, Template, Term } from "./parse";

type Control = Extract<Node, { body: Template }>;
type Jump = "break" | "continue" | undefined;

const NO_VALUE = "<no value>";

/** Renders with the input as `.Input`. As in Argo, a template that gives nothing has failed. */
export function render(template: Template, input: Json, fuel: Fuel): string {
  const output = new Renderer({ Input: input }, fuel).whole(template);
  if (output === "" || output === NO_VALUE) throw new EventFault("it gave no value");
  return output;
}

class Renderer {
  readonly #root: Json;
  readonly #fuel: Fuel;
  readonly #variables: { name: string; value: Value }[];
  #output = "";

  constructor(root: Json, fuel: Fuel) {
    this.#root = root;
    this.#fuel = fuel;
    this.#variables = [{ name: "$", value: root }];
  }

  whole(template: Template): string {
    this.#block(template, this.#root);
    return this.#output;
  }

  #block(nodes: Template, dot: Value): Jump {
    return this.#scoped(() => {
      for (const node of nodes) {
        const jump = this.#node(node, dot);
        if (jump) return jump;
      }
      return undefined;
    });
  }

  #scoped(run: () => Jump): Jump {
    this.#fuel.burn();
    const known = this.#variables.length;
    const jump = run();
    this.#variables.length = known;
    return jump;
  }

  #node(node: Node, dot: Value): Jump {
    if ("body" in node) return this.#scoped(() => this.#control(node, dot));
    if (node.type === "text") this.#write(node.text);
    else if (node.type !== "action") return node.type;
    else {
      const value = this.#pipeline(node.pipeline, dot);
      if (node.pipeline.variables.length === 0) this.#write(show(value ?? NO_VALUE));
    }
    return undefined;
  }

  #write(text: string): void {
    this.#fuel.burn();
    withinResultLimit(this.#output.length + text.length);
    this.#output += text;
  }

  #control({ type, pipeline, body, otherwise }: Control, dot: Value): Jump {
    const value = this.#pipeline(pipeline, dot);
    this.#weigh(value);
    if (!isTrue(value)) return this.#block(otherwise, dot);
    if (type !== "range") return this.#block(body, type === "with" ? value : dot);

    const [itemName, keyName] = pipeline.variables.toReversed();
    for (const [key, item] of entriesOf(value)) {
      if (itemName) this.#variable(itemName).value = item;
      if (keyName) this.#variable(keyName).value = key;
      if (this.#block(body, item) === "break") break;
    }
    return undefined;
  }

  #pipeline({ commands, variables, declares }: Pipeline, dot: Value): Value {
    const [value] = commands.reduce<Value[]>((piped, command) => [this.#term(command, dot, piped)], []);
    for (const name of variables) {
      if (declares) this.#variables.push({ name, value });
      else this.#variable(name).value = value;
    }
    return value;
  }

  #variable(name: string): { value: Value } {
    this.#fuel.burnText(this.#variables.length);
    // A variable that was declared in an operand of `and` or `or` may never have been reached.
    return this.#variables.findLast((variable) => variable.name === name) ?? { value: undefined };
  }

  #term(term: Term, dot: Value, piped: readonly Value[] = []): Value {
    this.#fuel.burn();
    if (term.type === "literal") return term.value;
    if (term.type === "fields") {
      const { of, fields } = term;
      const start =
        typeof of !== "string" ? this.#pipeline(of, dot) : of === "." ? dot : this.#variable(of).value;
      return fields.reduce(fieldOf, start);
    }
    const args: Value[] = [];
    for (const arg of term.args) {
      const value = this.#weigh(this.#term(arg, dot));
      if ((term.name === "and" || term.name === "or") && isTrue(value) === (term.name === "or")) return value;
      args.push(value);
    }
    return this.#weigh(call(term.name, [...args, ...piped.map((value) => this.#weigh(value))]));
  }

  /** Functions take time in proportion to what they are given and what they give. */
  #weigh(value: Value): Value {
    if (typeof value === "string") this.#fuel.burn(value.length / 16);
    else if (Array.isArray(value)) this.#fuel.burn(value.length / 8);
    else if (isObject(value)) this.#fuel.burn(Object.keys(value).length);
    return value;
  }
}

function call(name: string, args: readonly Value[]): Value {
  try {
    return FUNCTIONS.get(name)?.call(...args);
  } catch (error) {
    throw error instanceof EventFault ? new EventFault(`${name}: ${error.message}`, error.detail) : error;
  }
}

function fieldOf(value: Value, field: string): Value {
  if (value === undefined || isObject(value)) return member(value, field);
  throw new EventFault(`${typeName(value)} has no field ${field}`);
}

function entriesOf(value: Value): Iterable<[Json, Value]> {
  if (Array.isArray(value)) return value.entries();
  if (isObject(value))
    return Object.keys(value)
      .sort()
      .map((key) => [key, value[key]]);
  throw new EventFault(`range cannot go over ${typeName(value)}`);
}
