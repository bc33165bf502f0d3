import { itemName } from "../../kube/field-path";
import { matchesGlob } from "../../util/glob";
import { type Path, valueAt } from "../../util/values";
import { type RawObject, textAt } from "../parse/manifest";

/** A key or a list's item in a chart's template. A template is not YAML, so this is read from its indentation. */
export interface OutlineNode {
  /** Undefined for a list's item. */
  key?: string;
  line: number;
  indent: number;
  /** What follows the key or the dash. */
  text: string;
  /** The `with` or `range` just above it, which may name its value. */
  scope: string;
  children: OutlineNode[];
  /** The lines below it that hold only an action, such as `{{ toYaml .Values.resources }}`. */
  actions: { line: number; text: string }[];
}

export interface TemplateDocument extends OutlineNode {
  endLine: number;
}

const ACTIONS = /\{\{.*?\}\}/g;
const CONTROL = /^\{\{-?\s*(?:if|else|end|with|range|define|\/\*|\$\w+\s*:?=)/;

/** The document of a template that gives an object. */
export function documentOf(template: string, object: RawObject): TemplateDocument | undefined {
  const closeness = (document: OutlineNode, path: string[]): number =>
    fitOf(follow(document, path, object).node.text, textAt(object, ...path));
  const score = (document: OutlineNode): number =>
    3 * closeness(document, ["kind"]) + closeness(document, ["metadata", "name"]);
  return outlineOf(template).toSorted((a, b) => score(b) - score(a))[0];
}

/** The deepest node on the way to a field of the rendered object, and how many steps of the path it covers. */
export function follow(
  document: OutlineNode,
  path: Path,
  object: RawObject,
): { node: OutlineNode; depth: number } {
  let node = document;
  for (const [depth, step] of path.entries()) {
    const value = valueAt(object, path.slice(0, depth + 1));
    const candidates = node.children.filter(
      ({ key }) => key === (typeof step === "number" ? undefined : step),
    );
    const name = typeof step === "number" ? itemName(String(path[depth - 1]), value) : undefined;
    const closeness = (child: OutlineNode): number => {
      if (name === undefined) return typeof value === "object" ? 1 : fitOf(child.text, String(value));
      return Math.max(
        0,
        ...child.children
          .filter(({ key = "" }) => String(valueAt(value, [key])) === name)
          .map(({ text }) => fitOf(text, name)),
      );
    };
    const best = Math.max(typeof step === "number" ? 1 : 0, ...candidates.map(closeness));
    const fitting = candidates.filter((child) => closeness(child) === best);
    const next = fitting.find((child) => child === candidates[Number(step)]) ?? fitting[0];
    if (!next) return { node, depth };
    node = next;
  }
  return { node, depth: path.length };
}

/** 2 if the text is the value, 1 if its actions may make it so, and 0 if not. */
function fitOf(text: string, value: string | undefined): number {
  const bare = text.replace(/\s+#.*$/, "").replace(/^(["'])(.*)\1$/, "$2");
  if (bare === value) return 2;
  return bare.includes("{{") && matchesGlob(bare.replace(ACTIONS, "*"), value ?? "") ? 1 : 0;
}

function outlineOf(template: string): TemplateDocument[] {
  const documents: TemplateDocument[] = [];
  let open: OutlineNode[] = [];
  let scope = "";
  const nodeAt = (line: number, indent: number, text: string, key?: string): OutlineNode => ({
    key,
    line,
    indent,
    text,
    scope,
    children: [],
    actions: [],
  });
  const add = (node: OutlineNode): void => {
    while ((open.at(-1)?.indent ?? -1) >= node.indent) open.pop();
    open.at(-1)?.children.push(node);
    open.push(node);
  };
  for (const [line, whole] of template.split(/\r?\n/).entries()) {
    const [, space = "", dash, rest = ""] = /^(\s*)(-(?:\s+|$))?(.*)$/.exec(whole) ?? [];
    if (whole.startsWith("---")) open = [];
    if (whole.startsWith("---") || (!dash && /^(?:#|$)/.test(rest))) continue;
    if (!dash && CONTROL.test(rest) && rest.replace(ACTIONS, "").trim() === "") {
      scope = /\b(?:with|range)\b/.test(rest) ? rest : /\bend\b/.test(rest) ? "" : scope;
      continue;
    }
    if (open.length === 0) {
      const document = { ...nodeAt(line, -1, ""), endLine: line };
      documents.push(document);
      open = [document];
    }
    Object.assign(documents.at(-1) ?? {}, { endLine: line });
    const [, key, text = ""] = /^["']?([^\s"'{][^"']*?|\{\{.*?\}\})["']?:(?:\s+(.*))?$/.exec(rest) ?? [];
    // A list's dashes may stand right below their key, so an item counts as half a column deeper.
    if (dash) add(nodeAt(line, space.length + 0.5, key ? "" : rest.trim()));
    if (key) add(nodeAt(line, space.length + (dash?.length ?? 0), text.trim(), key));
    else if (!dash && rest.includes("{{")) {
      const indent = Number(/indent (\d+)/.exec(rest)?.[1] ?? space.length);
      const parent = open.findLast(
        (node) =>
          node.indent < indent ||
          (node.indent === indent && !node.text && node.children.every((child) => !child.key)),
      );
      parent?.actions.push({ line, text: `${scope} ${rest}` });
    }
  }
  return documents;
}
