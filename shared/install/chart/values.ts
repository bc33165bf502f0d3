import { isDeepStrictEqual } from "node:util";
import { Ajv, type DefinedError } from "ajv";
import { type ChartFiles, coalesceValues } from "../../template/helm/chart";
import { parseYaml } from "../../template/helm/yaml";
import { isObject, type Json, type JsonObject } from "../../util/interpreter/json";
import { messageOf, truncate } from "../../util/text";
import { valueAt } from "../../util/values";

/** The values are wrong. The message says where. */
export class ValuesError extends Error {}

/** The values are stored in the install record, a ConfigMap that must be small enough for `kubectl apply`. */
const MAX_VALUES_BYTES = 100_000;

const TYPE_NAMES: Readonly<Record<string, string>> = {
  array: "a list",
  boolean: "true or false",
  integer: "a whole number",
  number: "a number",
  object: "a map",
  string: "a string",
};

/** Lays a values file over the chart's defaults, and checks the result against the chart's schema. */
export function readValues(chart: ChartFiles, valuesYaml: string): JsonObject {
  const defaults = parseValues(chart["values.yaml"] ?? "");
  const values = coalesceValues(defaults, parseValues(valuesYaml));
  const schema = JSON.parse(chart["values.schema.json"] ?? "");
  for (const key of Object.keys({ ...defaults, ...values })) {
    if (valueAt(schema, ["properties", key, "helmOnly"]) && !isDeepStrictEqual(values[key], defaults[key]))
      throw new ValuesError(`The value ${key} needs the Helm chart.`);
  }
  const ajv = new Ajv({ verbose: true, strictTypes: false, keywords: ["errorMessage", "helmOnly"] });
  ajv.validate(schema, values);
  // Ajv reports a wrong key twice, and only the last error names the key.
  const error = ajv.errors?.at(-1) as DefinedError | undefined;
  if (error) throw new ValuesError(`Bad value at ${pathOf(error)}: ${describeError(error)}.`);
  return values;
}

export function parseValues(yaml: string): JsonObject {
  if (Buffer.byteLength(yaml) > MAX_VALUES_BYTES)
    throw new ValuesError(`The values are larger than ${MAX_VALUES_BYTES / 1000} kB.`);
  let document: Json;
  try {
    document = parseYaml(yaml) ?? {};
    // An alias inside its own anchor makes a value with no end, which this refuses.
    JSON.stringify(document);
  } catch (error) {
    throw new ValuesError(`The values are not YAML: ${messageOf(error).split(/:?\n/)[0]}.`);
  }
  if (!isObject(document)) throw new ValuesError("The values must be a map.");
  return document;
}

/** Such as `triggers.args.0`. */
function pathOf(error: DefinedError): string {
  const steps = error.instancePath
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
  if (error.keyword === "additionalProperties") steps.push(error.params.additionalProperty);
  if (error.keyword === "required") steps.push(error.params.missingProperty);
  if (error.keyword === "propertyNames") steps.push(error.params.propertyName);
  return steps.join(".");
}

function describeError(error: DefinedError): string {
  const given = truncate(JSON.stringify(error.data), 60);
  switch (error.keyword) {
    case "additionalProperties":
      return "there is no such value";
    case "required":
      return "it cannot be null";
    case "type":
      return `expected ${TYPE_NAMES[[error.params.type].flat()[0] ?? ""]}, not ${given}`;
    case "enum":
      return `expected one of ${error.params.allowedValues.join(", ")}, not ${given}`;
    case "uniqueItems":
      return `${JSON.stringify(valueAt(error.data, [error.params.i]))} is listed twice`;
    default: {
      const schema = error.keyword === "propertyNames" ? error.schema : error.parentSchema;
      return String(valueAt(schema, ["errorMessage"]) ?? `it ${error.message}`);
    }
  }
}
