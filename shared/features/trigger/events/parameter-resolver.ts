import { renderTemplate } from "../../../template/render";
import { BudgetExceededError, WorkBudget } from "../../../util/interpreter/budget";
import { EvaluationError } from "../../../util/interpreter/errors";
import { type Json, parseJson, serialize, textOf, tooLarge } from "../../../util/interpreter/json";
import { MAX_DOCUMENT_BYTES } from "../../../util/interpreter/limits";
import type { Parameter, ValueSource } from "../fields/parameters";
import { readPath } from "../language/read-path";
import { valueAtWritePath, writePath } from "../language/write-path";
import { type EventsByDependency, isAbout, type TriggerEvent } from "./event";

/** Shorter values occur in any sentence, and cutting them out would show where. */
const MIN_REDACTED_LENGTH = 4;
/** The API server cuts a long `generateName` short. */
const COMPARED_PREFIX_LENGTH = 16;
const MAX_REDACTED = 1000;
const MAX_QUOTED_MESSAGE_LENGTH = 2000;
const NAME_PATHS = /^(body|oldBody)\.(kind|apiVersion|metadata\.(name|namespace))$/;

/**
 * Resolves parameters from one firing's events. It remembers the values, so that it can remove them from what
 * is reported.
 */
export class ParameterResolver {
  readonly events: EventsByDependency;
  readonly #budget = new WorkBudget();
  readonly #payloads = new Map<TriggerEvent, Json>();
  readonly #resolved: Json[] = [];
  /** Those values that may be the data of a Secret or a ConfigMap. */
  readonly #confidential: Json[] = [];
  #size = 0;

  constructor(events: EventsByDependency) {
    this.events = events;
  }

  apply(parameters: readonly Parameter[], document: Json): Json {
    return parameters.reduce((result, { source, dest, operation }) => {
      const value = this.valueOf(source);
      if (value === undefined || !dest) return result;
      const present = operation === "overwrite" ? undefined : valueAtWritePath(dest, result);
      if (present === undefined) return writePath(dest, result, value);
      const texts = [textOf(present), textOf(value)];
      return writePath(dest, result, (operation === "append" ? texts : texts.reverse()).join(""));
    }, document);
  }

  /** Undefined if the parameter is to be skipped. */
  valueOf(source: ValueSource): Json | undefined {
    const event = this.events.get(source.dependency);
    if (!event) return source.fallback;
    let value: Json;
    try {
      value = this.#read(source, event);
    } catch (error) {
      if (!(error instanceof EvaluationError)) throw error;
      if (source.fallback !== undefined && !(error instanceof BudgetExceededError)) return source.fallback;
      throw new EvaluationError(
        `a parameter has no value from ${source.dependency}: ${error.message}`,
        error.detail,
      );
    }
    this.#size += textOf(value).length;
    if (this.#size > MAX_DOCUMENT_BYTES) throw tooLarge();
    this.#remember(source, event, value);
    return value;
  }

  /** Returns the name of an object or a host, or a placeholder if it may have been made from confidential data. */
  redactName(name: string): string {
    const lowered = name.toLowerCase();
    const isOwn = [...this.events.values()].some(({ about }) => Object.values(about ?? {}).includes(name));
    // A host may have been cut out of a URL, and a name out of a manifest.
    const mayBePart = !isOwn && name.length >= MIN_REDACTED_LENGTH;
    const isSource = (text: string): boolean =>
      lowered.includes(text.slice(0, COMPARED_PREFIX_LENGTH)) || (mayBePart && text.includes(lowered));
    const isPrivate =
      this.#confidential.flatMap(textsIn).some((text) => text && isSource(text.toLowerCase())) ||
      (this.#resolved.length > 0 && !/^[\w.:/[\]-]{0,320}$/.test(name));
    return isPrivate ? "[from the event]" : name;
  }

  /** Removes event values and quoted text from another program's message. The given `names` are left in. */
  redactMessage(message: string, names: readonly string[] = []): string {
    if (this.#confidential.length > 0)
      return "the reason is withheld, as it may quote a Secret or a ConfigMap";
    const kept = names.filter((name) => this.redactName(name) === name);
    const unquoted = message
      .slice(0, MAX_QUOTED_MESSAGE_LENGTH)
      .replace(/(?<!\\)(webhook |field )?"((?:[^"\\]|\\.)*)("|\\?$)/gs, (quote, label, text) =>
        label || kept.includes(text) ? quote : '"…"',
      );
    const texts = this.#resolved
      .flatMap(textsIn)
      .filter((text) => text.length >= MIN_REDACTED_LENGTH && !kept.includes(text));
    if (texts.length > MAX_REDACTED) return "the reason is withheld, as it may quote the event";
    return texts
      .sort((a, b) => b.length - a.length)
      .reduce((result, text) => result.replaceAll(text.slice(0, 200), "…"), unquoted);
  }

  #read({ part, key, template, fallback, keepsType }: ValueSource, event: TriggerEvent): Json {
    if (!key && !template) {
      if (fallback !== undefined) throw new EvaluationError("it asks for nothing");
      return JSON.stringify({ context: event.context, data: Buffer.from(event.data).toString("base64") });
    }
    const input = part === "context" ? event.context : this.#payloadOf(event);
    try {
      if (template) return renderTemplate(template, input, this.#budget);
    } catch (error) {
      if (!(error instanceof EvaluationError) || error instanceof BudgetExceededError) throw error;
      if (!key) throw new EvaluationError(`its template failed: ${error.message}`, error.detail);
    }
    const value = key && readPath(key, input, this.#budget);
    if (value === undefined) throw new EvaluationError(`the event has no ${key?.text}`);
    return keepsType || typeof value === "string" ? value : serialize(value);
  }

  #remember({ part, key, template }: ValueSource, event: TriggerEvent, value: Json): void {
    if (part === "context" && (key || template)) return;
    this.#resolved.push(value);
    // A transform can move anything to where the name was, so the value must be the object's own name.
    const { about } = event;
    const isName = NAME_PATHS.test(key?.text ?? "") && Object.values(about ?? {}).includes(value as string);
    if (isAbout(event, "Secret", "ConfigMap") && !isName) this.#confidential.push(value);
  }

  #payloadOf(event: TriggerEvent): Json {
    const payload = this.#payloads.get(event) ?? parseJson(event.data);
    this.#payloads.set(event, payload);
    return payload;
  }
}

function textsIn(value: Json): string[] {
  if (typeof value !== "object") return [String(value)];
  if (value === null) return [];
  return Array.isArray(value) ? value.flatMap(textsIn) : Object.values(value).flatMap(textsIn);
}
