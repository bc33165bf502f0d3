import { posix } from "node:path";
import { distance } from "fastest-levenshtein";
import { type Lint, type Severity, typoOf } from "../../features/common/lint";
import {
  ALLOWED,
  ALLOWED_NAMESPACES,
  ALLOWED_SELECTOR,
  allowsMirrorIn,
  readSourceRules,
  wantsMirrorIn,
} from "../../features/reflect/annotations";
import { qualifiedName } from "../../kube/objects";
import { MultiMap } from "../../util/multimap";
import { listOf, truncate } from "../../util/text";
import { isUnknown } from "../parse/manifest";
import type { TextSpan } from "../parse/source-text";
import type { Declaration } from "./declarations";
import type { Reference } from "./references";

type Declared = Declaration & { file: string };
type ReferenceBy<By extends Reference["by"]> = Extract<Reference, { by: By }>;
export type ReferenceLint = Lint & { span: TextSpan };

/** The declarations that a reference may mean. */
interface Candidates {
  /** Those of its name, unless they are known to be in another namespace. */
  named: Declared[];
  /** Whether any of those is known to be in its namespace. */
  isCertain: boolean;
  /** All of its kind that are known to be in its namespace. */
  neighbours(): Declared[];
}

/**
 * Resolves references among a set of files. Overlays and environments declare one object several times, so a
 * reference is wrong only if it is wrong for each declaration.
 */
export class ReferenceLinter {
  readonly #byName = new MultiMap<Declared>();
  /** By kind and namespace, or else by kind and folder, since one folder's files get the same namespace. */
  readonly #byPlace = new MultiMap<Declared>();

  /** Paths have forward slashes. */
  constructor(files: Iterable<readonly [file: string, declarations: readonly Declaration[]]>) {
    for (const [file, declarations] of files) {
      for (const declaration of declarations) {
        const declared = { ...declaration, file };
        this.#byName.add(`${declared.kind} ${declared.name}`, declared);
        this.#byPlace.add(placeOf(declared, file), declared);
      }
    }
  }

  lint(file: string, reference: Reference): ReferenceLint[] {
    const { kind, name, namespace, path, span } = reference;
    const neighbours = this.#byPlace.get(placeOf(reference, file));
    const named = [...this.#byName.get(`${kind} ${name}`)].filter(
      (one) => !namespace || !one.namespace || one.namespace === namespace || isMirroredTo(one, namespace),
    );
    const isCertain = named.some((one) => neighbours.has(one));
    const candidates = { named, isCertain, neighbours: () => [...neighbours] };
    const lint =
      named.length === 0
        ? lintMissing(reference, candidates)
        : reference.by === "mirror"
          ? this.#lintMirror(reference, candidates)
          : reference.by === "sensor" && lintEvent(reference, candidates);
    return lint ? [{ path, span, ...lint }] : [];
  }

  #lintMirror(mirror: ReferenceBy<"mirror">, { named, isCertain }: Candidates): Problem | undefined {
    const { mirrorNamespace: name } = mirror;
    const namespaces = [...this.#byName.get(`Namespace ${name}`)];
    const allows = ({ annotations = {} }: Declared, labels?: Declared["labels"]): boolean => {
      if (Object.values({ ...annotations, ...labels }).some(isUnknown)) return true;
      const rules = readSourceRules(annotations);
      if (!rules || !name || rules.problems.length > 0) return rules !== undefined;
      const namespace = { name, labels: labels && { ...labels, "kubernetes.io/metadata.name": name } };
      return allowsMirrorIn(rules, namespace) !== "no";
    };
    const isAllowed = named.some((source) =>
      namespaces.length > 0 ? namespaces.some(({ labels }) => allows(source, labels)) : allows(source),
    );
    if (isAllowed) return undefined;
    const annotations = named.map((source) => source.annotations ?? {}).find(readSourceRules);
    const selector = annotations?.[ALLOWED_SELECTOR]
      ? ", or give the Namespace the labels that it selects"
      : "";
    return {
      // Someone may label the Namespace elsewhere.
      severity: severityOf(isCertain && !selector),
      code: "NotAllowed",
      message: annotations
        ? `${qualifiedName(mirror)} does not allow the namespace ${name}, so nothing is copied. Add it to the source's ${ALLOWED_NAMESPACES}${selector}.`
        : `${qualifiedName(mirror)} does not allow reflection, so nothing is copied. Set ${ALLOWED}: "true" on it.`,
    };
  }
}

type Problem = Omit<Lint, "path"> & Partial<ReferenceLint>;

function placeOf({ kind, namespace }: Pick<Declaration, "kind" | "namespace">, file: string): string {
  return `${kind} ${namespace ?? `${posix.dirname(file)}/`}`;
}

function isMirroredTo({ annotations = {} }: Declared, name: string): boolean {
  const rules = readSourceRules(annotations);
  return rules !== undefined && wantsMirrorIn(rules, { name, labels: undefined }) !== "no";
}

function severityOf(isCertain: boolean): Severity {
  return isCertain ? "warning" : "hint";
}

function lintMissing(reference: Reference, candidates: Candidates): Problem | undefined {
  const { kind, name, by } = reference;
  const neighbours = candidates.neighbours();
  const code = by === "sensor" ? "EventSourceNotFound" : "SourceMissing";
  const missing = `No file here declares the ${kind} ${truncate(by === "mirror" ? qualifiedName(reference) : name, 320)}`;
  const listed = by === "reload" ? reference.entries : [];
  const near = [...new Set(neighbours.map((one) => one.name))].filter(
    (other) => isOneLetterAway(name, other) && !listed.includes(other),
  );
  const [meant, second] = near;
  if (!meant) {
    // Config often comes from a chart or a vault, so its absence is news only beside other config.
    const message = `${missing}. Correct the name, unless it is defined elsewhere.`;
    return by === "sensor" || neighbours.length > 0 ? { severity: "hint", code, message } : undefined;
  }
  // `shard-1` and `shard-2` are more likely two objects than one and a slip.
  const isNumbered = near.every((other) => other.replace(/\d/g, "") === name.replace(/\d/g, ""));
  const value =
    by === "reload"
      ? listed.map((entry) => (entry === name ? meant : entry)).join(",")
      : qualifiedName({ ...reference, name: meant });
  return {
    severity: severityOf(!isNumbered && (by !== "reload" || reference.isCertain)),
    code,
    message: `${missing}. Did you mean ${near.slice(0, 3).join(" or ")}?`,
    typo: second || by !== "sensor" ? undefined : typoOf(name, [meant]),
    fix: second || by === "sensor" ? undefined : { key: String(reference.path.at(-1)), value },
  };
}

/** A letter is added, dropped or changed, or two have changed places. */
function isOneLetterAway(one: string, other: string): boolean {
  if (Math.abs(one.length - other.length) > 1) return false;
  const edits = distance(one, other);
  return edits === 1 || (edits === 2 && [...one].sort().join() === [...other].sort().join());
}

function lintEvent(
  { name, event }: ReferenceBy<"sensor">,
  { named, isCertain }: Candidates,
): Problem | undefined {
  const severity = severityOf(isCertain);
  const running = named.filter(({ refusedFor }) => !refusedFor);
  if (running.length === 0) {
    const message = `The EventSource ${name} sends no events, because the agent refuses its ${named[0]?.refusedFor}. Correct that first.`;
    return { severity, code: "EventSourceNotRunning", message };
  }
  // A patch may declare the EventSource with none of its events.
  const events = [...new Set(running.flatMap((source) => source.events ?? []))];
  if (!event || events.length === 0 || events.includes(event.name) || events.some(isUnknown))
    return undefined;
  const message = `The EventSource ${name} has no event ${truncate(event.name, 100)}. It has only ${listOf(events, 5)}.`;
  return {
    severity,
    code: "EventNotFound",
    message,
    path: event.path,
    span: event.span,
    typo: typoOf(event.name, events),
  };
}
