import { existsSync, readFileSync, watch, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { isScalar, parseAllDocuments } from "yaml";
import { messageOf } from "../../../shared/util/text";
import { applyFile } from "../samples";
import type { Scene } from "../scene";
import { say } from "./terminal";

/** One save makes several file events. */
const SETTLE_MS = 200;

/** Applies each manifest of the workspace when it is saved. */
export function applyOnSave({ lab, workspace }: Scene) {
  const timers = new Map<string, NodeJS.Timeout>();
  let queue = Promise.resolve();

  const apply = (path: string) => {
    queue = queue
      .then(() => applyFile(lab.kube, path))
      .then(
        () => say(`Applied ${basename(path)}.`),
        (error) => say(`${basename(path)} could not be applied: ${messageOf(error)}`),
      );
  };

  const watcher = watch(workspace, (_event, name) => {
    if (!/^[^.].*\.ya?ml$/.test(name ?? "")) return;
    const path = join(workspace, name);
    clearTimeout(timers.get(path));
    timers.set(
      path,
      setTimeout(() => existsSync(path) && apply(path), SETTLE_MS),
    );
  });
  lab.defer(() => watcher.close());
}

/** Changes one value of the named object in a file, as the user would, and leaves the rest of the text be. */
export function editValue(path: string, name: string, field: string[], change: (value: string) => string) {
  const text = readFileSync(path, "utf8");
  const node = parseAllDocuments(text)
    .filter((document) => document.getIn(["metadata", "name"]) === name)
    .map((document) => document.getIn(field, true))
    .find(isScalar);
  if (!node) throw new Error(`${basename(path)} no longer has ${field.join(".")} on ${name}.`);
  const [start, end] = node.range;
  writeFileSync(path, text.slice(0, start) + change(text.slice(start, end)) + text.slice(end));
}
