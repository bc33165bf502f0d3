import { EvaluationError, ParseError } from "../../../util/interpreter/errors";
import { isObject, type Json, member, setMember } from "../../../util/interpreter/json";
import { Scanner } from "../../../util/interpreter/scanner";

/** An sjson path. */
export interface WritePath {
  text: string;
  steps: readonly WriteStep[];
}

interface WriteStep {
  key: string;
  /** What the key means in a list. -1 is one past the end. */
  index: number | undefined;
}

const MAX_PATH_LENGTH = 1024;
const MAX_STEPS = 64;
/** A list is padded with nulls up to the index. */
const MAX_INDEX = 1000;

export function parseWritePath(text: string): WritePath {
  const scanner = new Scanner(text, MAX_PATH_LENGTH);
  const steps: WriteStep[] = [];
  do {
    const forced = scanner.take(":") !== undefined;
    const written = scanner.expect(/(?:[^.\\]|\\.)+/sy, "a key");
    const special = /[*?|#]/.exec(written.replace(/\\./gs, ""));
    if (special)
      throw new ParseError(`${special[0]} is not supported here; write \\${special[0]} for the character`);
    const index = !forced && /^(\d+|-1)$/.test(written) ? Number(written) : undefined;
    steps.push({ key: written.replace(/\\(.)/gs, "$1"), index });
  } while (scanner.take("."));
  if (steps.length > MAX_STEPS) throw new ParseError(`it has more than ${MAX_STEPS} parts`);
  return scanner.done ? { text, steps } : scanner.expected("a character after \\");
}

export function valueAtWritePath({ steps }: WritePath, root: Json | undefined): Json | undefined {
  return steps.reduce(child, root);
}

/** Returns a changed copy. Missing parents are created. */
export function writePath(path: WritePath, root: Json | undefined, value: Json): Json {
  const write = (depth: number, parent: Json | undefined): Json => {
    const step = path.steps[depth];
    if (!step) return value;
    const written = write(depth + 1, child(parent, step));
    if (isObject(parent) || (step.index === undefined && !Array.isArray(parent))) {
      const object = isObject(parent) ? { ...parent } : {};
      setMember(object, step.key, written);
      return object;
    }
    const list = Array.isArray(parent) ? [...parent] : [];
    if (step.index === undefined)
      throw new EvaluationError(`${path.text} names the key ${step.key} in a list`);
    if (step.index > Math.max(MAX_INDEX, list.length)) {
      throw new EvaluationError(`${path.text} has an index above ${MAX_INDEX}; write :${step.key} for a key`);
    }
    while (list.length < step.index) list.push(null);
    list[step.index < 0 ? list.length : step.index] = written;
    return list;
  };
  return write(0, root);
}

function child(parent: Json | undefined, { key, index }: WriteStep): Json | undefined {
  return Array.isArray(parent) && index !== undefined ? parent[index] : member(parent, key);
}
