import { isSameObject, type ObjectRef, refKey } from "../../kube/objects";
import { type FindingIndex, type IndexFunction, referencesOf } from "../../protocol/finding-index";
import type { Finding } from "../../protocol/findings";
import { matchesGlob } from "../../util/glob";
import { creatorsOf, type FindingWithCreator } from "../render/creators";

// Looks up the objects that the agent's findings name, by a name from a manifest. That name may hold `*`.

const BY_NAME: IndexFunction = (finding) => objectsIn(finding).map(({ name }) => name);
const BY_CREATOR_NAME: IndexFunction = ({ object, origin }) =>
  creatorsOf(object, origin).map(({ creator }) => creator.name);

/** The known objects that a reference in a manifest may mean. With no namespace, it may mean any. */
export function objectsNamed(findings: FindingIndex, written: ObjectRef): ObjectRef[] {
  const byName = findings.index(BY_NAME);
  const found = new Map<string, ObjectRef>();
  for (const name of namesMatching(written.name, byName.keys())) {
    // A manifest may give a namespace to an object of a kind that has none.
    const candidates = written.namespace
      ? [written.namespace, undefined].flatMap((namespace) =>
          findings.mentioning({ ...written, name, namespace }).slice(0, 1),
        )
      : byName.get(name);
    for (const finding of candidates) {
      for (const object of objectsIn(finding)) {
        const namespace = object.namespace && (written.namespace || object.namespace);
        if (isSameObject(object, { ...written, name, namespace })) found.set(refKey(object), object);
      }
    }
  }
  return [...found.values()];
}

/** The known objects that were made by a release, an Application or an owner of this name. */
export function objectsMadeBy(findings: FindingIndex, creatorName: string): FindingWithCreator[] {
  const byCreator = findings.index(BY_CREATOR_NAME);
  return namesMatching(creatorName, byCreator.keys()).flatMap((name) =>
    [...byCreator.get(name)].flatMap((finding) =>
      creatorsOf(finding.object, finding.origin)
        .filter(({ creator }) => creator.name === name)
        .map((evidence) => ({ ...evidence, finding })),
    ),
  );
}

function objectsIn(finding: Finding): ObjectRef[] {
  return [finding.object, ...referencesOf(finding)];
}

function namesMatching(pattern: string, names: Iterable<string>): string[] {
  const [start = "", ...rest] = pattern.split("*");
  const end = rest.at(-1);
  if (end === undefined) return [pattern];
  // Comparing the ends first is much cheaper, and there may be tens of thousands of names.
  return [...names].filter(
    (name) => name.startsWith(start) && name.endsWith(end) && matchesGlob(pattern, name),
  );
}
