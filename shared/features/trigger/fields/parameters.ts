import { parseTemplate, type Template } from "../../../template/parse";
import { listOf } from "../../../util/text";
import { typoOf } from "../../common/lint";
import { parseReadPath, type ReadPath } from "../language/read-path";
import { parseWritePath, type WritePath } from "../language/write-path";
import type { SpecField } from "./spec-field";

export interface ValueSource {
  dependency: string;
  /** The part of the event that the key and the template read. */
  part: "data" | "context";
  key: ReadPath | undefined;
  template: Template | undefined;
  fallback: string | undefined;
  keepsType: boolean;
}

export interface Parameter {
  source: ValueSource;
  /** Undefined only in an HTTP payload, where the value then becomes the whole body. */
  dest: WritePath | undefined;
  operation: "overwrite" | "append" | "prepend";
}

export function readParameters(
  list: SpecField,
  dependencies: readonly string[],
  needsDest = true,
): Parameter[] {
  return list.items().map((item) => {
    const { src, dest, operation } = item.members("src", "dest", "operation");
    return {
      source: readValueSource(src, dependencies),
      dest: (needsDest ? dest.required() : dest).parsed("Path", parseWritePath),
      operation:
        operation.whenAbsent("the value overwrites what is there").choice("overwrite", "append", "prepend") ??
        "overwrite",
    };
  });
}

export function readValueSource(field: SpecField, dependencies: readonly string[]): ValueSource {
  const src = field.members(
    "dependencyName",
    "dataKey",
    "dataTemplate",
    "contextKey",
    "contextTemplate",
    "value",
    "useRawData",
  );
  const dependency = src.dependencyName.describe({ values: dependencies }).requiredText();
  if (dependency && !dependencies.includes(dependency)) {
    const problem = unknownDependency(dependency, dependencies);
    const typo = typoOf(dependency, dependencies);
    // Skipping the parameter, as Argo does, would make the trigger act on whatever object its placeholder names.
    if (!src.value.given) src.dependencyName.fail("UnknownDependency", problem, typo);
    else src.dependencyName.warn("UnknownDependency", `${problem}, so its value is always used`, typo);
  }
  if (!src.dataTemplate.given && !src.contextKey.given && !src.contextTemplate.given && !src.dataKey.given) {
    const consequence = `the parameter is ${src.value.given ? "always its value" : "the whole event"}`;
    for (const one of [src.dataKey, src.dataTemplate, src.contextKey, src.contextTemplate])
      one.whenAbsent(consequence);
  }
  const readsData = src.dataKey.given || src.dataTemplate.given;
  return {
    dependency,
    part: readsData ? "data" : "context",
    key: (readsData ? src.dataKey : src.contextKey).parsed("Path", parseReadPath),
    template: (readsData ? src.dataTemplate : src.contextTemplate).parsed("Template", parseTemplate),
    fallback: src.value.value === "" ? "" : src.value.text(),
    keepsType: src.useRawData.whenAbsent("the value is written as text").flag(),
  };
}

export function unknownDependency(name: string, dependencies: readonly string[]): string {
  return `names ${name}, which is not a dependency (the Sensor has ${listOf(dependencies, 5) || "none"})`;
}

/**
 * Returns a test for the paths that the parameters write, in whole or in part. Such a value is not known
 * until an event comes.
 */
export function filledBy(parameters: readonly Parameter[]): (path: readonly (string | number)[]) => boolean {
  return (path) =>
    path.length > 0 &&
    parameters.some(({ dest }) =>
      dest?.steps.slice(0, path.length).every(({ key }, index) => key === String(path[index])),
    );
}
