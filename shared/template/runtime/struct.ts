import { isObject, type Json, type JsonObject } from "../../util/interpreter/json";

/** A Go value that JSON has no type for, such as a time. */
export interface Struct {
  /** What `typeOf` and `kindOf` give. */
  type: string;
  kind: string;
  /** What printing it gives. */
  text: string;
  json: Json;
  /** Its methods that take no arguments, which a template reads like fields. */
  getters: Readonly<Record<string, () => Json>>;
}

const structs = new WeakMap<JsonObject, Struct>();

/** Returns an empty object that stands for the struct, so that lists and maps can hold it. No event can forge one. */
export function structValue(struct: Struct): JsonObject {
  const value = {};
  structs.set(value, struct);
  return value;
}

export function structOf(value: Json | undefined): Struct | undefined {
  return isObject(value) ? structs.get(value) : undefined;
}

/** A deep copy. A struct never changes, so it is shared. */
export function copyValue(value: Json): Json {
  if (Array.isArray(value)) return value.map(copyValue);
  if (!isObject(value) || structs.has(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, copyValue(item)]));
}
