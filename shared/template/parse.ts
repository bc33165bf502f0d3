import { ParseError } from "../util/interpreter/errors";
import { type Json, parseNumber } from "../util/interpreter/json";
import { Scanner, unquote } from "../util/interpreter/scanner";
import { sensorFunctions, whyRefused } from "./functions";
import type { FunctionMap } from "./runtime/arguments";

/** A parsed Go text/template. `changesMaps` is set on a whole one that calls a function such as `set`. */
export type Template = readonly TemplateNode[] & { changesMaps?: boolean };

export type TemplateNode =
  | { type: "text"; text: string }
  | { type: "action"; pipeline: Pipeline }
  | { type: "if" | "with" | "range"; pipeline: Pipeline; body: Template; elseBody: Template }
  | { type: "break" | "continue" };

export interface Pipeline {
  variables: string[];
  /** True for `:=`, false for `=`. */
  declares: boolean;
  commands: Operand[];
}

export type Operand =
  | { type: "literal"; value: Json }
  | { type: "call"; name: string; args: Operand[] }
  /** The fields of a variable, of the dot (`"."`), or of a pipeline in brackets. */
  | { type: "fields"; of: string | Pipeline; fields: string[] };

const MAX_TEMPLATE_LENGTH = 65_536;
const MAX_FIELDS = 64;
const ACTION_END = /\s+-\}\}\s*|\s*\}\}/y;
const NAME = /[\p{L}_][\p{L}\d_]*/uy;
const FIELD = /\.[\p{L}_][\p{L}\d_]*/uy;
const VARIABLE = /\$[\p{L}\d_]*/uy;
const ASSIGNMENT = /\$[\p{L}\d_]*\s*(,\s*\$[\p{L}\d_]*\s*)?:?=/uy;

/** Parses a template of a Sensor. */
export function parseTemplate(text: string): Template {
  return new TemplateParser(new Scanner(text, MAX_TEMPLATE_LENGTH), sensorFunctions()).parse();
}

/** Refuses `define` and the methods of Helm's objects. The parser in helm/ adds those, which keeps them out of the agent. */
export class TemplateParser {
  protected readonly scanner: Scanner;
  protected readonly functions: FunctionMap;
  readonly #variables = ["$"];
  #loops = 0;
  #changesMaps = false;

  constructor(scanner: Scanner, functions: FunctionMap) {
    this.scanner = scanner;
    this.functions = functions;
  }

  parse(): Template {
    const { nodes, closer } = this.#block();
    if (closer) throw new ParseError(`{{ ${closer} }} has nothing to close`);
    return Object.assign(nodes, { changesMaps: this.#changesMaps });
  }

  /** Reads up to and including `{{ end }}`. */
  protected blockUntilEnd(): Template {
    const { nodes, closer } = this.#block();
    return this.#close(closer, nodes);
  }

  /** Reads up to `else`, `end` or the end of the text. */
  #block(): { nodes: TemplateNode[]; closer?: string } {
    const scanner = this.scanner;
    const nodes: TemplateNode[] = [];
    for (;;) {
      const text = scanner.expect(/.*?(?=\{\{|$)/sy);
      const opener = scanner.take(/\{\{(-\s)?/y);
      if (text) nodes.push({ type: "text", text: opener?.includes("-") ? text.trimEnd() : text });
      if (!opener) return { nodes };
      if (scanner.take(/\/\*.*?\*\//sy)) {
        this.endAction();
        continue;
      }
      const closer = scanner.skipSpace().take(/(else|end)\b/y);
      if (closer) return { nodes, closer };
      nodes.push(this.action());
    }
  }

  protected endAction(): void {
    this.scanner.expect(ACTION_END, '"}}"');
  }

  protected action(): TemplateNode {
    const keyword = this.scanner.take(/(if|with|range|break|continue|define|template|block)\b/y);
    if (keyword === "if" || keyword === "with" || keyword === "range") return this.#branch(keyword);
    if (keyword === "break" || keyword === "continue") {
      if (this.#loops === 0) throw new ParseError(`{{ ${keyword} }} is outside a range`);
      this.endAction();
      return { type: keyword };
    }
    if (keyword) throw new ParseError(`{{ ${keyword} }} is not supported`);
    const pipeline = this.#pipeline();
    this.endAction();
    return { type: "action", pipeline };
  }

  #branch(type: "if" | "with" | "range"): TemplateNode {
    return this.scanner.nested(() => {
      const known = this.#variables.length;
      const pipeline = this.#pipeline(type === "range" ? 2 : 1);
      this.endAction();
      const declared = this.#variables.length;
      this.#loops += Number(type === "range");
      const { nodes: body, closer } = this.#block();
      this.#loops -= Number(type === "range");
      this.#variables.length = declared;
      const elseBody = closer === "else" ? this.#elseBranch() : this.#close(closer, []);
      this.#variables.length = known;
      return { type, pipeline, body, elseBody };
    });
  }

  #elseBranch(): Template {
    const chained = this.scanner.take(/\s+(if|with)\b/y)?.trim();
    if (chained === "if" || chained === "with") return [this.#branch(chained)];
    this.endAction();
    return this.blockUntilEnd();
  }

  #close(closer: string | undefined, nodes: Template): Template {
    if (closer !== "end") this.scanner.expected("{{ end }}");
    this.endAction();
    return nodes;
  }

  #pipeline(maxVariables = 1): Pipeline {
    const scanner = this.scanner.skipSpace();
    const assignment = scanner.take(ASSIGNMENT) ?? "";
    const variables = [...(assignment.match(/\$[^\s,:=]*/g) ?? [])];
    if (variables.length > maxVariables) throw new ParseError("only range sets two variables");
    const commands = [this.#command(false)];
    while (scanner.take(/\s*\|/y)) commands.push(this.#command(true));

    const declares = assignment.endsWith(":=");
    if (declares) this.#variables.push(...variables);
    return { variables: variables.map((name) => this.#variable(name)), declares, commands };
  }

  #command(isPiped: boolean): Operand {
    const scanner = this.scanner.skipSpace();
    const head = this.#method(this.operand(), isPiped);
    if (head.type !== "call") {
      if (isPiped) throw new ParseError("only a function can follow |");
      return head;
    }
    while (!scanner.peek(ACTION_END) && scanner.take(/\s+(?=[^\s|)])/y))
      head.args.push(this.#checkArity(this.operand(), 0));
    return this.#checkArity(head, Number(isPiped));
  }

  /** Turns `$time.Format "15:04"` into a call of `.Format`. Without arguments, the name is that of a field. */
  #method(operand: Operand, isPiped: boolean): Operand {
    if (operand.type !== "fields") return operand;
    const name = `.${operand.fields.at(-1)}`;
    const hasArguments = isPiped || (!this.scanner.peek(ACTION_END) && this.scanner.peek(/\s+[^\s|)]/y));
    if (!hasArguments || !this.functions.has(name)) return operand;
    return { type: "call", name, args: [{ ...operand, fields: operand.fields.slice(0, -1) }] };
  }

  protected operand(): Operand {
    const scanner = this.scanner;
    const quoted = scanner.take(/"(?:[^"\\\n]|\\.)*"|`[^`]*`/y);
    if (quoted)
      return { type: "literal", value: quoted.startsWith("`") ? quoted.slice(1, -1) : unquote(quoted) };
    const number = scanner.take(/[+-]?\d+(\.\d+)?([eE][+-]?\d+)?/y);
    if (number)
      return { type: "literal", value: parseNumber(number) ?? scanner.expected("a shorter number") };
    if (scanner.take("(")) {
      const pipeline = scanner.nested(() => this.#pipeline());
      scanner.skipSpace().expect(")");
      return this.#fields(pipeline);
    }
    const variable = scanner.take(VARIABLE);
    if (variable) return this.#fields(this.#variable(variable));
    if (scanner.peek(FIELD)) return this.#fields(".");
    if (scanner.take(".")) return { type: "fields", of: ".", fields: [] };

    const name = scanner.expect(NAME, "a value");
    if (["true", "false", "nil"].includes(name))
      return { type: "literal", value: name === "nil" ? null : name === "true" };
    const known = this.functions.get(name);
    if (!known) {
      const reason = whyRefused(name);
      throw new ParseError(`the function ${name} is not supported${reason ? `, because ${reason}` : ""}`);
    }
    if (known.changesMaps) this.#changesMaps = true;
    const call: Operand = { type: "call", name, args: [] };
    if (!scanner.peek(FIELD)) return call;
    return this.#fields({ variables: [], declares: false, commands: [this.#checkArity(call, 0)] });
  }

  #fields(of: string | Pipeline): Operand {
    const fields: string[] = [];
    while (this.scanner.peek(FIELD) && fields.length < MAX_FIELDS)
      fields.push(this.scanner.expect(FIELD).slice(1));
    return { type: "fields", of, fields };
  }

  #variable(name: string): string {
    if (this.#variables.includes(name)) return name;
    throw new ParseError(`the variable ${name} is not declared`);
  }

  #checkArity(operand: Operand, piped: number): Operand {
    if (operand.type !== "call") return operand;
    const [min = 0, max = 0] = this.functions.get(operand.name)?.arity ?? [];
    const given = operand.args.length + piped;
    if (given >= min && given <= max) return operand;
    throw new ParseError(`${operand.name} takes ${min}${max > min ? " or more" : ""} values, not ${given}`);
  }
}
