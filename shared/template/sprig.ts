import { EvaluationError } from "../util/interpreter/errors";
import { member, serialize } from "../util/interpreter/json";
import {
  asBytes,
  asInteger,
  asList,
  asObject,
  asString,
  fixed,
  isTrue,
  type TemplateFunction,
  variadic,
} from "./arguments";
import { checkResultSize, joinBounded, type TemplateValue, unicodeEscape } from "./format";

/** The functions of sprig that Sensors may use. Those that only the chart uses are in helm/functions.ts. */
export const SPRIG_FUNCTIONS: Readonly<Record<string, TemplateFunction>> = {
  b64dec: fixed(decodeBase64),
  contains: fixed((part, value) => asString(value).includes(asString(part))),
  default: variadic(1, (fallback, given) => (isTrue(given) ? given : fallback)),
  dig: variadic(3, dig),
  first: fixed((items) => asList(items)[0]),
  lower: fixed((value) => asString(value).toLowerCase()),
  nospace: fixed((value) => asString(value).replace(/\s/g, "")),
  replace: fixed(replace),
  splitList: fixed((separator, value) => split(asString(separator), asString(value))),
  substr: fixed((start, end, value) =>
    asBytes(value).toString(
      "utf8",
      Math.max(0, asInteger(start)),
      asInteger(end) < 0 ? undefined : asInteger(end),
    ),
  ),
  title: fixed((value) =>
    asString(value).replace(/(?<![\p{L}\p{M}\d_])\p{Ll}/gu, (letter) => letter.toUpperCase()),
  ),
  toJson: fixed(toJson),
  trimPrefix: fixed((prefix, value) =>
    asString(value).slice(asString(value).startsWith(asString(prefix)) ? asString(prefix).length : 0),
  ),
  trunc: fixed((length, value) =>
    String(
      asInteger(length) < 0
        ? asBytes(value).subarray(asInteger(length))
        : asBytes(value).subarray(0, asInteger(length)),
    ),
  ),
};

function split(separator: string, value: string): string[] {
  return separator === "" ? [...value] : value.split(separator);
}

function replace(old: TemplateValue, replacement: TemplateValue, value: TemplateValue): string {
  const parts = split(asString(old), asString(value));
  return joinBounded(old === "" ? ["", ...parts, ""] : parts, (part) => part, asString(replacement));
}

function decodeBase64(value: TemplateValue): string {
  const encoded = asString(value).replace(/[\r\n]/g, "");
  if (encoded.length % 4 !== 0 || !/^[A-Za-z\d+/]*={0,2}$/.test(encoded))
    throw new EvaluationError("it is not base64");
  return Buffer.from(encoded, "base64").toString();
}

function dig(...args: TemplateValue[]): TemplateValue {
  const [fallback, root] = args.slice(-2);
  const found = args.slice(0, -2).reduce((value, key) => member(value, asString(key)), asObject(root));
  return found === undefined ? fallback : found;
}

function toJson(value: TemplateValue): string {
  const json = serialize(value ?? null, (object) => Object.keys(object).sort());
  checkResultSize(json.length);
  return json.replace(/[<>&\u2028\u2029]/g, unicodeEscape);
}
