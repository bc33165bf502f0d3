import { structuredPatch } from "diff";
import { stringify } from "yaml";
import { describeRef } from "../../kube/objects";
import { WRITE_OPTIONS } from "../../template/helm/yaml";
import { isRecord } from "../../util/values";
import { withSizesOfParts } from "../chart/render";
import { type RenderedObject, refTo } from "../objects/manifest";

/** One object as it is now, if it exists, and as an install would leave it. */
export interface Change {
  before: RenderedObject | undefined;
  after: RenderedObject;
}

/** The version would make every object differ, and the question names it. */
const UNSHOWN = new Set([
  ...["managedFields", "resourceVersion", "generation", "uid", "creationTimestamp", "status"],
  ...["kubectl.kubernetes.io/last-applied-configuration", "app.kubernetes.io/version"],
]);
const CONTEXT_LINES = 2;

/** A unified diff for a person to read. A new part of the bundle takes one line. Empty if nothing changes. */
export function diffLines(changes: readonly Change[]): string[] {
  return changes.flatMap(({ before, after }) => {
    const name = describeRef(refTo(after));
    if (!before && after.binaryData) return [`+++ ${name}, a part of the agent's program`];
    const [old, now] = [before ? shown(before) : "", shown(after)];
    const { hunks } = structuredPatch("", "", old, now, "", "", { context: CONTEXT_LINES });
    if (hunks.length === 0) return [];
    return [`${before ? "***" : "+++"} ${name}`, ...hunks.flatMap(({ lines }) => ["@@", ...lines])];
  });
}

function shown(manifest: RenderedObject): string {
  const object = withSizesOfParts(manifest);
  // The keys of `data` are the names of the user's files, which may be any.
  const hide = (key: string, value: unknown): unknown =>
    isRecord(value) && key !== "data"
      ? Object.fromEntries(Object.entries(value).filter(([name]) => !UNSHOWN.has(name)))
      : value;
  return stringify(object, hide, { ...WRITE_OPTIONS, sortMapEntries: true });
}
