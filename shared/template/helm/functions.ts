import { member, parseJson } from "../../util/interpreter/json";
import { asList, asObject, asString, type FunctionTable, fixed } from "../runtime/arguments";
import { parseYaml, toYaml } from "./yaml";

/** A template called `fail`. The message is the chart's own. */
export class ChartFailError extends Error {}

/** What Helm adds to sprig, as far as the chart uses it. */
export const HELM_FUNCTIONS: FunctionTable = {
  fromJsonArray: fixed((text) => asList(parseJson(asString(text)))),
  fromYaml: fixed((text) => asObject(parseYaml(asString(text)) ?? {})),
  toYaml: fixed((value) => toYaml(value ?? null)),

  // The methods of Helm's built-in objects.
  "APIVersions.Has": fixed((versions, version) => asList(versions).includes(asString(version))),
  "Files.Get": fixed((files, path) => member(files, asString(path)) ?? ""),
};
