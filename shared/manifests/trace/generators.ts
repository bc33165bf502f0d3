import { posix } from "node:path";
import type { Path } from "../../util/values";
import { type Manifest, type RawObject, textAt } from "../parse/manifest";
import { listAt, recordAt } from "../render/appliers";
import { isKustomizationPath } from "../render/kustomization";
import type { Contribution, FieldSource, ReadFile } from "./fields";
import { type Layer, settingOf } from "./layers";

/** An entry of `configMapGenerator` or `secretGenerator`. */
export interface Generator {
  entry: { file: string; manifest: Manifest; path: Path };
  /** The line that gives each key its value. */
  keys: Map<string, FieldSource>;
  /** The entry, and then its files. */
  contributions: Contribution[];
}

const LISTS: Record<string, string> = { ConfigMap: "configMapGenerator", Secret: "secretGenerator" };

/** A generated object, under its name before the hash was added. Any other is given back as it is. */
export function withoutHash(object: RawObject, file: string): RawObject {
  const [, name] = /^(.+)-[2456789bcdfghkmt]{10}$/.exec(textAt(object, "metadata", "name") ?? "") ?? [];
  return name && isKustomizationPath(file)
    ? { ...object, metadata: { ...recordAt(object, "metadata"), name } }
    : object;
}

/** The generators of a layer that make an object, or merge into it. */
export function generatorsOf(
  layer: Layer,
  object: RawObject,
  names: readonly string[],
  read: ReadFile,
): Generator[] {
  const list = LISTS[String(object.kind)];
  if (!list) return [];
  const { file, manifest } = layer;
  return listAt(settingOf(layer, list)).flatMap((entry, index) => {
    if (!names.includes(textAt(entry, "name") ?? "")) return [];
    const path = [...layer.at, list, index];
    const { line } = manifest.spanOf(path).start;
    const keys = new Map<string, FieldSource>();
    const files: string[] = [];
    for (const [at, literal] of listAt(entry, "literals").entries())
      keys.set(String(literal).replace(/=.*/s, ""), {
        file,
        line: manifest.spanOf([...path, "literals", at]).start.line,
      });
    for (const source of listAt(entry, "files").map(String)) {
      const [, key, name = ""] = /^(?:([^=]*)=)?(.*)$/s.exec(source) ?? [];
      files.push(posix.join(layer.folder, name));
      keys.set(key ?? posix.basename(name), {
        file: posix.join(layer.folder, name),
        line: 0,
        isWholeFile: true,
      });
    }
    for (const name of [...listAt(entry, "envs"), textAt(entry, "env") ?? []].flat()) {
      const env = posix.join(layer.folder, String(name));
      files.push(env);
      for (const [at, text] of read(env).text.split("\n").entries())
        keys.set(text.replace(/=.*/s, "").trim(), { file: env, line: at });
    }
    const own = [...keys.values()].filter((key) => key.file === file);
    const contributions = [
      { file, line, endLine: Math.max(line, ...own.map((key) => key.line)) },
      ...files.map((other) => ({ file: other, line: 0, endLine: read(other).text.split("\n").length })),
    ].map((lines) => ({ ...lines, role: "patch" as const }));
    return { entry: { file, manifest, path }, keys, contributions };
  });
}
