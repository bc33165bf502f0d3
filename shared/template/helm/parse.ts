import { Scanner, unquote } from "../../util/interpreter/scanner";
import { type Operand, type Template, type TemplateNode, TemplateParser } from "../parse";
import type { FunctionMap } from "../runtime/arguments";

/** Parses a file in a chart's `templates` folder, and adds what it defines to `definitions`. */
export function parseChartTemplate(
  text: string,
  functions: FunctionMap,
  definitions: Map<string, Template>,
): Template {
  return new ChartTemplateParser(new Scanner(text, Number.POSITIVE_INFINITY), functions, definitions).parse();
}

class ChartTemplateParser extends TemplateParser {
  readonly #definitions: Map<string, Template>;

  constructor(scanner: Scanner, functions: FunctionMap, definitions: Map<string, Template>) {
    super(scanner, functions);
    this.#definitions = definitions;
  }

  protected override action(): TemplateNode {
    if (!this.scanner.take(/define\s+/y)) return super.action();
    const name = unquote(this.scanner.expect(/"[^"\n]*"/y, "a quoted name"));
    this.endAction();
    // A definition has variables of its own, so it gets a parser of its own.
    const parser = new ChartTemplateParser(this.scanner, this.functions, this.#definitions);
    this.#definitions.set(name, parser.blockUntilEnd());
    return { type: "text", text: "" };
  }

  /** Turns a method, as in `$.Files.Get`, into a call of the function `Files.Get` with `$.Files` as its first argument. */
  protected override operand(): Operand {
    const operand = super.operand();
    if (operand.type !== "fields" || operand.fields.length < 2) return operand;
    const name = operand.fields.slice(-2).join(".");
    if (!this.functions.has(name)) return operand;
    return { type: "call", name, args: [{ ...operand, fields: operand.fields.slice(0, -1) }] };
  }
}
