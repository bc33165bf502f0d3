import { parse, parseAllDocuments, stringify } from "yaml";
import { READ_OPTIONS } from "../../kube/yaml-options";
import type { Json } from "../../util/interpreter/json";

/** Helm and Kubernetes also read the numbers of YAML 1.2, such as `0o17`, so `compat` puts those strings in quotes too. */
export const WRITE_OPTIONS = {
  version: "1.1",
  compat: "core",
  lineWidth: 0,
  aliasDuplicateObjects: false,
} as const;

export function parseYaml(text: string): Json {
  return parse(text, READ_OPTIONS);
}

/** Reads what a template rendered. As in Helm, empty documents are left out, and a repeated key has its last value. */
export function parseYamlDocuments(text: string): Json[] {
  return parseAllDocuments(text, { ...READ_OPTIONS, uniqueKeys: false }).flatMap((document) => {
    if (document.errors.length > 0) throw document.errors[0];
    return document.toJS() ?? [];
  });
}

/**
 * Helm's `toYaml`. The text means the same as Helm's, but the order of keys and the quoting can differ, so a chart
 * must not hash it. Each string stays on one line, where no indenting or trimming by a template can change it.
 */
export function toYaml(value: Json): string {
  const oneLine = { blockQuote: false, singleQuote: false, doubleQuotedAsJSON: true };
  return stringify(value, { ...WRITE_OPTIONS, ...oneLine }).slice(0, -1);
}
