import { type AST, RegExpParser } from "@eslint-community/regexpp";
import { messageOf } from "../../util/text";
import { stepsToMatch } from "./name-pattern-steps";

/**
 * Reflector's patterns are .NET regexes, and users rely on lookaheads such as `^(?!kube-).*`. RE2 has
 * none, and JavaScript's own engine can take for ever. So a pattern is compiled to a graph of states
 * that is searched in a backtracker's order, but never visits a state twice at one position.
 */
type PatternState =
  | { kind: "character"; accepts(code: number): boolean; step: 1 | -1; next: PatternState }
  | { kind: "check"; holds(name: string, at: number): boolean; next: PatternState }
  | Choice
  | { kind: "end" };

/** Paths meet only at a choice, which may have one branch. So only a choice records where it was visited. */
interface Choice {
  kind: "choice";
  /** The first is the preferred one. */
  choices: PatternState[];
  /** For each position, the last search that was here. */
  visitedBy: number[];
}

const END: PatternState = { kind: "end" };
const MAX_PATTERN_LENGTH = 2000;

export interface NamePattern {
  /** Reflector's rule: the pattern's first match must span the whole name. */
  matches(name: string): boolean;
  /** The number of its states. */
  size: number;
  /** About how many steps a match can take. */
  steps: number;
}

export function compileNamePattern(source: string, maxStates: number): NamePattern | { problem: string } {
  try {
    if (source.length > MAX_PATTERN_LENGTH)
      throw new Error(`it is longer than ${MAX_PATTERN_LENGTH} characters`);
    const ignoreCase = source.startsWith("(?i)");
    const tree = new RegExpParser().parsePattern(toJavaScript(ignoreCase ? source.slice(4) : source));
    const compiler = new PatternCompiler(maxStates);
    const start = compiler.alternatives(tree.alternatives, END, { ignoreCase, step: 1, cost: 1 });
    return {
      matches: (name) => firstMatchEnd(start, name, 0) === name.length,
      size: compiler.size,
      steps: stepsToMatch(tree),
    };
  } catch (error) {
    return { problem: messageOf(error).replace(/^Invalid regular expression: .*: /s, "") };
  }
}

/** Translates .NET syntax, and throws on syntax that JavaScript would accept with another meaning. */
function toJavaScript(source: string): string {
  return source.replace(/\\.|\[\^?\]|-\[[^\]]*\]\]/gs, (token) => {
    if (token === "\\A") return "^";
    if (token === "\\z" || token === "\\Z") return "$";
    if (/^\\([^A-Za-z\d]|[dDwWsSbBxutnr])$/.test(token)) return token;
    throw new Error(`${token} is not supported`);
  });
}

let lastSearch = 0;

function firstMatchEnd(start: PatternState, name: string, from: number): number | undefined {
  const search = ++lastSearch;
  const states = [start];
  const positions = [from];
  const push = (state: PatternState | undefined, at: number): void => {
    if (!state || (state.kind === "choice" && state.visitedBy[at] === search)) return;
    states.push(state);
    positions.push(at);
  };
  for (let state = states.pop(); state; state = states.pop()) {
    const at = positions.pop() ?? from;
    if (state.kind === "end") return at;
    if (state.kind === "check") {
      if (state.holds(name, at)) push(state.next, at);
    } else if (state.kind === "character") {
      const index = state.step === 1 ? at : at - 1;
      if (index >= 0 && index < name.length && state.accepts(name.charCodeAt(index)))
        push(state.next, at + state.step);
    } else if (state.visitedBy[at] !== search) {
      state.visitedBy[at] = search;
      for (let n = state.choices.length - 1; n >= 0; n--) push(state.choices[n], at);
    }
  }
  return undefined;
}

function choiceOf(choices: PatternState[]): Choice {
  return { kind: "choice", choices, visitedBy: [] };
}

interface CompileMode {
  ignoreCase: boolean;
  /** A lookbehind reads backwards. */
  step: 1 | -1;
  /** A lookaround is a search of its own at each position, so its states count for more. */
  cost: number;
}

const LOOKAROUND_COST = 8;

class PatternCompiler {
  size = 0;
  readonly #maxStates: number;

  constructor(maxStates: number) {
    this.#maxStates = maxStates;
  }

  alternatives(
    alternatives: readonly AST.Alternative[],
    next: PatternState,
    mode: CompileMode,
  ): PatternState {
    const join = alternatives.length > 1 ? choiceOf([next]) : next;
    const choices = alternatives.map(({ elements }) =>
      (mode.step === 1 ? elements.toReversed() : elements).reduce(
        (rest, element) => this.#element(element, rest, mode),
        join,
      ),
    );
    this.#charge((choices.length - 1) * mode.cost);
    const [only, ...others] = choices;
    return only && others.length === 0 ? only : choiceOf(choices);
  }

  #charge(states: number): void {
    this.size += states;
    if (this.size > this.#maxStates) throw new Error("it is too complex to match quickly");
  }

  #element(element: AST.Element, next: PatternState, mode: CompileMode): PatternState {
    this.#charge(mode.cost);
    switch (element.type) {
      case "Character":
      case "CharacterSet":
      case "CharacterClass":
        return {
          kind: "character",
          accepts: (code) => accepts(element, code, mode.ignoreCase),
          step: mode.step,
          next,
        };
      case "CapturingGroup":
        return this.alternatives(element.alternatives, next, mode);
      case "Group": {
        const { add, remove } = element.modifiers ?? {};
        const ignoreCase = add?.ignoreCase || (mode.ignoreCase && !remove?.ignoreCase);
        return this.alternatives(element.alternatives, next, { ...mode, ignoreCase });
      }
      case "Quantifier":
        return this.#repeat(element, next, mode);
      case "Assertion":
        return { kind: "check", holds: this.#assertion(element, mode), next };
      default:
        throw new Error(`${element.raw} is not supported`);
    }
  }

  #repeat(
    { element, min, max, greedy }: AST.Quantifier,
    next: PatternState,
    mode: CompileMode,
  ): PatternState {
    const join = max > min && Number.isFinite(max) ? choiceOf([next]) : next;
    const optional = (bodyFor: (choice: PatternState) => PatternState): PatternState => {
      const choice = choiceOf([]);
      choice.choices = greedy ? [bodyFor(choice), join] : [join, bodyFor(choice)];
      return choice;
    };
    let start = join;
    if (max === Number.POSITIVE_INFINITY) start = optional((loop) => this.#element(element, loop, mode));
    else for (let n = min; n < max; n++) start = optional(() => this.#element(element, start, mode));
    for (let n = 0; n < min; n++) start = this.#element(element, start, mode);
    return start;
  }

  #assertion(assertion: AST.Assertion, mode: CompileMode): (name: string, at: number) => boolean {
    switch (assertion.kind) {
      case "start":
        return (_, at) => at === 0;
      case "end":
        return (name, at) => at === name.length;
      case "word":
        return (name, at) =>
          (/\w/.test(name[at - 1] ?? "") !== /\w/.test(name[at] ?? "")) !== assertion.negate;
      default: {
        const step = assertion.kind === "lookahead" ? 1 : -1;
        const cost = mode.cost * LOOKAROUND_COST;
        const start = this.alternatives(assertion.alternatives, END, { ...mode, step, cost });
        // Results are cached, because an enclosing lookaround asks again from each of its own positions.
        let known = { name: "", found: [] as boolean[] };
        return (name, at) => {
          if (known.name !== name) known = { name, found: [] };
          known.found[at] ??= firstMatchEnd(start, name, at) !== undefined;
          return known.found[at] !== assertion.negate;
        };
      }
    }
  }
}

const SETS = { digit: /\d/, space: /\s/, word: /\w/ } as const;

function accepts(node: AST.Node, code: number, ignoreCase: boolean): boolean {
  // The names of namespaces are in lower case.
  const upper = ignoreCase ? String.fromCharCode(code).toUpperCase().charCodeAt(0) : code;
  switch (node.type) {
    case "Character":
      return node.value === code || node.value === upper;
    case "CharacterClassRange":
      return (
        (node.min.value <= code && code <= node.max.value) ||
        (node.min.value <= upper && upper <= node.max.value)
      );
    case "CharacterClass":
      return node.elements.some((member) => accepts(member, code, ignoreCase)) !== node.negate;
    case "CharacterSet":
      if (node.kind === "any") return true;
      return node.kind !== "property" && SETS[node.kind].test(String.fromCharCode(code)) !== node.negate;
    default:
      return false;
  }
}
