import { readMirrorClaim, SOURCE_KEYS } from "../features/reflect/annotations";
import { type ContentDifference, compareValues, contentOfMirror } from "../features/reflect/content";
import { describeRef, type ObjectRef, qualifiedName, refKey } from "../kube/objects";
import { MultiMap } from "../util/multimap";
import { listOf } from "../util/text";
import type { Outcomes, PreviewContext } from "./context";
import type { Edit } from "./edits";
import { isConfig, isNamespace, NAMESPACE, ObjectSet, type ObjectType, type TypedObject } from "./objects";
import type { Effect } from "./result";
import {
  CONFIG_TYPES,
  type MirrorWrite,
  reflectionOf,
  type SettledMirrors,
  settleMirrors,
} from "./settle-mirrors";

/** Whether an edit can change a mirror. A removed object may free the name of one. */
export function concernsMirrors({ object, before, after }: Edit): boolean {
  if (!isConfig(object)) return isNamespace(object);
  return !after || [before, after].some((one) => one && reflectionOf(one));
}

/** The namespaces that the sources list by their plain names. */
export function namespacesNamedBy(objects: Iterable<TypedObject>): string[] {
  return [...objects].filter(isConfig).flatMap((object) => {
    const { allowed, auto } = reflectionOf(object)?.source?.rules ?? {};
    return [...(allowed?.names?.plain ?? []), ...(auto?.names?.plain ?? [])];
  });
}

/**
 * Reads the Secrets and ConfigMaps that mirroring links to the edits, and no others. The links are found in
 * metadata, and lead from name to name, because any object of a mirror's name can be in its way.
 */
export async function readLinkedConfig(present: ObjectSet, context: PreviewContext): Promise<void> {
  const edits = context.edits.filter(concernsMirrors);
  const listed = present.ofType(NAMESPACE).map(({ metadata }) => metadata.name);
  const namespaces = new Set([...listed, ...context.assumedNamespaces]);
  const reachesAll = edits.some(({ object }) => isNamespace(object));

  const readKind = async (type: ObjectType): Promise<void> => {
    const own = edits.filter(({ object }) => object.kind === type.kind);
    if (own.length === 0 && !reachesAll) return;
    const all = await context.lister.listEverywhere(type, namespaces, { metadataOnly: true });
    const names = new Set(own.map(({ object }) => object.name));
    const links = new MultiMap<string>();
    for (const { metadata } of [...all, ...own.flatMap(({ after }) => after ?? [])]) {
      const { name, annotations = {} } = metadata;
      if (reachesAll && SOURCE_KEYS.some((key) => key in annotations)) names.add(name);
      const claim = readMirrorClaim(annotations);
      if (!claim || !("source" in claim)) continue;
      links.add(name, claim.source.name);
      links.add(claim.source.name, name);
    }
    for (const name of names) for (const linked of links.get(name)) names.add(linked);
    const existing = new Set(all.map(({ metadata }) => metadata.name));
    const lists = [...names]
      .filter((name) => existing.has(name))
      .map((name) => context.lister.listEverywhere(type, namespaces, { name }));
    for (const object of (await Promise.all(lists)).flat()) present.add(object);
  };
  await Promise.all(CONFIG_TYPES.map(readKind));
}

/** Settles the mirrors without the edits and with them. Only what differs between the two is their effect. */
export function previewMirrors(
  present: ObjectSet,
  context: PreviewContext,
): Outcomes & { effects: Effect[] } {
  const { isCluster } = context.lister.reader;
  const before = settleMirrors(present, context);
  // Files hold no mirrors, so those that the agent has made of them are taken to be there.
  const applied = withEdits(isCluster ? present : before.objects, context);
  const after = settleMirrors(applied, context);

  const writtenAnyway = new Set(isCluster ? before.writes.map(({ target }) => refKey(target)) : []);
  const differs = (object: ObjectRef): boolean =>
    !hasSameContent(before.objects.get(object), after.objects.get(object));
  const writes = new Map(
    after.writes.map((write) => [`${write.action.type} ${refKey(write.target)}`, write]),
  );
  const effects = [...writes.values()]
    .filter(({ target }) => !writtenAnyway.has(refKey(target)) || differs(target))
    .map((write) => effectOfWrite(write, applied, after.objects));
  return {
    before: before.objects,
    after: after.objects,
    effects: [...effects, ...staleMirrors(before, after)],
  };
}

function withEdits(start: ObjectSet, { edits, lister }: PreviewContext): ObjectSet {
  const objects = new ObjectSet(start);
  for (const { object, after } of edits) {
    const existing = objects.get(object);
    const isMirror = after && isConfig(after) && reflectionOf(after)?.mirror !== undefined;
    if (!after) objects.delete(object);
    else if (!isMirror || !existing || lister.reader.isCluster) objects.add(after);
    // The manifest of a mirror does not hold its data, and applying it leaves that alone.
    else objects.add({ ...after, data: existing.data, binaryData: existing.binaryData });
  }
  // A namespace that is deleted takes its objects with it.
  const removed = removedNamespaces(edits);
  return new ObjectSet([...objects].filter(({ metadata }) => !removed.has(metadata.namespace ?? "")));
}

export function removedNamespaces(edits: readonly Edit[]): Set<string> {
  return new Set(edits.flatMap(({ object, after }) => (isNamespace(object) && !after ? object.name : [])));
}

function differencesBetween(one: TypedObject, other: TypedObject): ContentDifference[] {
  return compareValues(contentOfMirror(one), contentOfMirror(other));
}

function hasSameContent(one: TypedObject | undefined, other: TypedObject | undefined): boolean {
  return one && other ? differencesBetween(one, other).length === 0 : one === other;
}

function effectOfWrite(
  { target, source, action }: MirrorWrite,
  applied: ObjectSet,
  settled: ObjectSet,
): Effect {
  const common = { object: target, cause: source };
  const from = qualifiedName(source);
  if (action.type === "create")
    return {
      effect: "create-mirror",
      ...common,
      reason: "MirrorMissing",
      message: `It is copied from ${from}.`,
    };
  if (action.type === "delete") {
    const why =
      action.because === "SourceGone" ? "is deleted" : `no longer wants a mirror in ${target.namespace}`;
    return {
      effect: "delete-mirror",
      ...common,
      reason: action.because,
      message: `${describeRef(source)} ${why}.`,
    };
  }
  const [was, is] = [applied.get(target), settled.get(target)];
  const differences = was && is ? differencesBetween(was, is) : action.differences;
  const keys = differences.map(({ key }) => key);
  return {
    effect: "update-mirror",
    ...common,
    reason: "MirrorDrifted",
    keys,
    message: `It follows ${from} in ${listOf(keys, 5)}.`,
  };
}

/** The mirrors that cease to follow their source, and those that did not before and now miss a change. */
function staleMirrors(before: SettledMirrors, after: SettledMirrors): Effect[] {
  const revisionOf = ({ objects }: SettledMirrors, source: ObjectRef): string | undefined => {
    const object = objects.get(source);
    return object && reflectionOf(object)?.source?.revision;
  };
  return [...after.stuck].flatMap(([key, { target, source, reason, message }]): Effect[] => {
    // A mirror that was refused all along is not the concern of the source's author.
    const isAsBefore =
      before.stuck.get(key)?.reason === reason &&
      (reason === "NotAllowed" || revisionOf(before, source) === revisionOf(after, source));
    return isAsBefore || reason === "Forbidden"
      ? []
      : [{ effect: "stays-stale", object: target, cause: source, reason, message }];
  });
}
