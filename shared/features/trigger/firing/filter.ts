import { renderTemplate } from "../../../template/render";
import { WorkBudget } from "../../../util/interpreter/budget";
import { EvaluationError } from "../../../util/interpreter/errors";
import {
  compare,
  comparisonHolds,
  isNumeric,
  type Json,
  type JsonObject,
  parseJson,
  parseNumber,
  setMember,
  textOf,
} from "../../../util/interpreter/json";
import { truncate } from "../../../util/text";
import type { TriggerEvent } from "../events/event";
import { evaluate } from "../language/evaluate";
import { type ReadPath, readPath } from "../language/read-path";
import type { DataTest, Dependency, EventFilter, Script } from "../spec/dependency";

/** Both take the payload as JSON text, and reject with an `EventFault`. */
export interface ScriptRunner {
  transform(script: Script, payload: string): Promise<string>;
  test(script: Script, payload: string): Promise<boolean>;
}

/** Why a filter did not pass. */
interface DropReason {
  reason: string;
  /** True if the filter or transform raised an error. An event that only lacks a path is not an error. */
  isFault: boolean;
  /** May quote the event. */
  detail?: string;
}

export type FilterResult = { event: TriggerEvent; warnings: string[] } | { dropped: DropReason };

/** Transforms an event and filters it, for one dependency. */
export async function filterEvent(
  dependency: Dependency,
  original: TriggerEvent,
  scripts: ScriptRunner,
): Promise<FilterResult> {
  const { transform, filter } = dependency;
  let event = original;
  try {
    if (transform) event = { ...original, data: await scripts.transform(transform, original.data) };
  } catch (error) {
    return { dropped: dropReasonFor(`${transform?.language === "jq" ? "jq" : "Lua"} transform`, error) };
  }
  const evaluator = new FilterEvaluator(event, scripts);
  const dropped = filter && (await evaluator.dropReason(filter));
  return dropped ? { dropped } : { event, warnings: evaluator.warnings };
}

class MissingPath extends EvaluationError {}

function dropReasonFor(subject: string, error: unknown): DropReason {
  if (!(error instanceof EvaluationError)) throw error;
  return {
    reason: `${subject} failed: ${error.message}`,
    isFault: !(error instanceof MissingPath),
    detail: error.detail,
  };
}

class FilterEvaluator {
  /** Errors in the filters of an `or` that passed through another of its filters. */
  readonly warnings: string[] = [];
  readonly #event: TriggerEvent;
  readonly #scripts: ScriptRunner;
  readonly #budget = new WorkBudget();
  #payload: Json | undefined;

  constructor(event: TriggerEvent, scripts: ScriptRunner) {
    this.#event = event;
    this.#scripts = scripts;
  }

  async dropReason(filter: EventFilter): Promise<DropReason | undefined> {
    if ("filters" in filter)
      return filter.type === "and" ? this.#all(filter.filters) : this.#any(filter.filters);
    try {
      return (await this.#passes(filter))
        ? undefined
        : { reason: `${nameOf(filter)} did not match`, isFault: false };
    } catch (error) {
      return dropReasonFor(nameOf(filter), error);
    }
  }

  async #all(filters: readonly EventFilter[]): Promise<DropReason | undefined> {
    for (const filter of filters) {
      const dropped = await this.dropReason(filter);
      if (dropped) return dropped;
    }
    return undefined;
  }

  async #any(filters: readonly EventFilter[]): Promise<DropReason | undefined> {
    const dropReasons: DropReason[] = [];
    for (const filter of filters) {
      const dropped = await this.dropReason(filter);
      if (!dropped) {
        this.warnings.push(...dropReasons.filter(({ isFault }) => isFault).map(({ reason }) => reason));
        return undefined;
      }
      dropReasons.push(dropped);
    }
    return {
      reason: dropReasons.map(({ reason }) => reason).join(", and "),
      isFault: dropReasons.some(({ isFault }) => isFault),
      detail: dropReasons.find(({ detail }) => detail)?.detail,
    };
  }

  async #passes(filter: LeafFilter): Promise<boolean> {
    const { context, data } = this.#event;
    switch (filter.type) {
      case "expr": {
        const scope: JsonObject = {};
        for (const { name, path } of filter.fields) setMember(scope, name, this.#read(path));
        return evaluate(filter.expression, scope, this.#budget) === true;
      }
      case "data": {
        const found = this.#read(filter.path);
        return matches(
          filter.test,
          filter.template ? renderTemplate(filter.template, textOf(found), this.#budget) : found,
          this.#budget,
        );
      }
      case "context":
        return context[filter.key] === filter.value;
      case "time": {
        const { start, stop, clock } = filter;
        const time = clock(Date.parse(context.time)).slice(-8);
        return start < stop ? start <= time && time < stop : start <= time || time < stop;
      }
      case "script":
        return this.#scripts.test(filter.script, data);
    }
  }

  #read(path: ReadPath): Json {
    this.#payload ??= parseJson(this.#event.data);
    const value = readPath(path, this.#payload, this.#budget);
    if (value === undefined) throw new MissingPath(`the event has no ${path.text}`);
    return value;
  }
}

type LeafFilter = Exclude<EventFilter, { filters: unknown }>;

function nameOf(filter: LeafFilter): string {
  switch (filter.type) {
    case "expr":
      return `expr filter ${truncate(filter.text, 80)}`;
    case "data":
      return `data filter on ${filter.path.text}`;
    case "context":
      return `context filter on ${filter.key}`;
    case "time":
      return `time filter ${filter.start} to ${filter.stop}`;
    case "script":
      return "script filter";
  }
}

/** `!=` passes a value that equals none of those listed. */
function matches(test: DataTest, value: Json, budget: WorkBudget): boolean {
  if (test.type === "number") {
    const number = isNumeric(value)
      ? value
      : typeof value === "string"
        ? (parseNumber(value) ?? 0)
        : Number(value === true);
    const fits = (listed: number | bigint): boolean =>
      comparisonHolds(test.comparison, compare(number, listed));
    return test.comparison === "!=" ? test.numbers.every(fits) : test.numbers.some(fits);
  }
  if (test.type === "bool") {
    const truth =
      typeof value === "string" ? /^(1|t|true)$/i.test(value) : typeof value !== "object" && Boolean(value);
    return test.values.includes(truth) !== test.negated;
  }
  const text = textOf(value);
  return test.patterns.some((pattern) => pattern(text, budget)) !== test.negated;
}
