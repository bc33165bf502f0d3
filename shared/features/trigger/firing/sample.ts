import { EvaluationError } from "../../../util/interpreter/errors";
import {
  isObject,
  type Json,
  type JsonObject,
  member,
  parseJson,
  serialize,
  setMember,
} from "../../../util/interpreter/json";
import { createEvent, type TriggerEvent } from "../events/event";
import type { ValueSource } from "../fields/parameters";
import type { ReadPath } from "../language/read-path";
import { valueAtWritePath, writePath } from "../language/write-path";
import { SOURCE_TYPES } from "../source-types";
import type { Dependency, EventFilter } from "../spec/dependency";
import type { SensorSpec, Trigger } from "../spec/sensor";

/** A sample to fill in: for each dependency, a payload with the paths that the Sensor reads. */
export function sampleFor({ dependencies, triggers }: SensorSpec): JsonObject {
  const sources = triggers.flatMap(sourcesOf).filter(({ part }) => part === "data");
  const sample: JsonObject = {};
  for (const { name, filter, transform } of dependencies) {
    const keys = sources.flatMap(({ dependency, key }) => (dependency === name && key) || []);
    // After a transform, the paths say nothing about the event that came.
    const paths = transform ? [] : [...pathsOf(filter), ...keys];
    setMember(sample, name, paths.length > 0 ? paths.reduce(withPlaceholder, {}) : { body: {} });
  }
  return sample;
}

export function parseSample(text: string): JsonObject {
  try {
    const sample = parseJson(text.replace(/^\uFEFF/, ""));
    if (isObject(sample)) return sample;
    throw new EvaluationError("it must map the names of dependencies to payloads");
  } catch (error) {
    throw error instanceof EvaluationError
      ? new Error(`The sample cannot be used: ${error.detail ?? error.message}`)
      : error;
  }
}

/** A sample does not say which type of source it is from, so the type is guessed from the payload's fields. */
export function sampleEvent({ source, event }: Dependency, payload: Json, now: number): TriggerEvent {
  const type = SOURCE_TYPES.findLast(({ payloadKeys = [] }) =>
    payloadKeys.some((key) => member(payload, key) !== undefined),
  );
  return createEvent(type?.name ?? "webhook", source, event, serialize(payload), now);
}

function sourcesOf({ parameters, action }: Trigger): ValueSource[] {
  return [...parameters.map(({ source }) => source), ...(action?.type.valueSources?.(action.spec) ?? [])];
}

function pathsOf(filter: EventFilter | undefined): ReadPath[] {
  if (filter?.type === "data") return [filter.path];
  if (filter?.type === "expr") return filter.fields.map(({ path }) => path);
  return filter && "filters" in filter ? filter.filters.flatMap(pathsOf) : [];
}

/** Follows a path as far as it is plain keys. */
function withPlaceholder(payload: Json, { text, stages: [stage = []] }: ReadPath): Json {
  const end = stage.findIndex(({ type }) => type !== "key");
  const keys = stage
    .slice(0, end < 0 ? undefined : end)
    .flatMap((step) => (step.type === "key" ? step.key : []));
  const path = {
    text,
    steps: keys.map((key) => ({ key, index: /^\d+$/.test(key) ? Number(key) : undefined })),
  };
  if (keys.length === 0 || valueAtWritePath(path, payload) !== undefined) return payload;
  try {
    const filled = writePath(path, payload, end < 0 ? "" : []);
    return isObject(filled) ? filled : payload;
  } catch (error) {
    if (error instanceof EvaluationError) return payload;
    throw error;
  }
}
