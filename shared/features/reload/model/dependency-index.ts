import type { ReloadSettings } from "../../../../agent/reload/settings";
import type { Sources } from "../../../../agent/reload/sources/sources";
import { type ObjectRef, refKey, refOf } from "../../../kube/objects";
import { MultiMap } from "../../../util/multimap";
import { type BySourceKind, bySourceKind, SOURCE_KINDS } from "../annotations";
import { compileNames, matchesName, type NameMatcher } from "../names";
import { type LocalSourceRef, type SourceReference, sourceKey } from "../references";
import { decideRestart, type RestartDecision } from "../restart-rules";
import type { ConfigSource } from "./source";
import type { Workload } from "./workload";

/** A source that a workload references or names, and what a change to it would do. */
export interface ConfigDependency extends LocalSourceRef {
  key: string;
  /** Undefined if it does not exist. */
  source: ConfigSource | undefined;
  reference: SourceReference | undefined;
  decision: RestartDecision;
  /** The container that gets its stamp. */
  container: string;
  /** Whether it holds what its own source gives it. Undefined unless it is a mirror of something in sight. */
  mirrorInSync: boolean | undefined;
}

interface Dependent {
  ref: ObjectRef;
  /** Differs when what the workload references or names does. */
  signature: string;
  matchers: BySourceKind<NameMatcher>;
  /** By source key. */
  names: Map<string, LocalSourceRef>;
  /** The keys that need no pattern, and so stay whether or not the source exists. */
  spelledOut: ReadonlySet<string>;
}

const UNMARKED = { match: false, ignore: false };

/**
 * Which workloads depend on which sources. A namespace is searched only when a workload gets a new
 * pattern, so a change to a source costs one look-up.
 */
export class DependencyIndex {
  readonly #sources: Sources;
  readonly #settings: ReloadSettings;
  readonly #dependents = new Map<string, Dependent>();
  readonly #bySource = new MultiMap<Dependent>();
  /** By namespace. */
  readonly #withPatterns = new MultiMap<Dependent>();

  constructor(sources: Sources, settings: ReloadSettings) {
    this.#sources = sources;
    this.#settings = settings;
  }

  /** Call this for each new version of a workload. */
  track(workload: Workload): void {
    const { meta, references, rules } = workload;
    const signature = JSON.stringify([
      references.map(sourceKey),
      SOURCE_KINDS.map((kind) => rules[kind].patterns),
    ]);
    if (this.#dependents.get(refKey(meta))?.signature === signature) return;
    this.forget(meta);

    const matchers = bySourceKind((kind) => compileNames(rules[kind].patterns));
    const literals = SOURCE_KINDS.flatMap((kind) => matchers[kind].literals.map((name) => ({ kind, name })));
    const spelledOut = new Set([...references, ...literals].map(sourceKey));
    const dependent = { ref: refOf(meta), signature, matchers, spelledOut, names: new Map() };
    this.#dependents.set(refKey(meta), dependent);
    for (const source of [...references, ...literals]) this.#add(dependent, source);

    for (const kind of SOURCE_KINDS.filter((each) => matchers[each].patterns.length > 0)) {
      this.#withPatterns.add(meta.namespace ?? "", dependent);
      for (const name of this.#sources.namesIn(kind, meta.namespace ?? "")) {
        if (matchesName(matchers[kind], name)) this.#add(dependent, { kind, name });
      }
    }
  }

  forget(workload: ObjectRef): void {
    const dependent = this.#dependents.get(refKey(workload));
    if (!dependent) return;
    this.#dependents.delete(refKey(workload));
    this.#withPatterns.delete(workload.namespace ?? "", dependent);
    for (const name of dependent.names.values())
      this.#bySource.delete(indexKey(name, workload.namespace), dependent);
  }

  /** Call this for each source that appears. */
  offer(source: LocalSourceRef, namespace: string | undefined): void {
    for (const dependent of this.#withPatterns.get(namespace ?? "")) {
      if (matchesName(dependent.matchers[source.kind], source.name)) this.#add(dependent, source);
    }
  }

  /** Call this for each source that goes. Names with a hash in them would otherwise pile up. */
  withdraw(source: LocalSourceRef, namespace: string | undefined): void {
    for (const dependent of this.#withPatterns.get(namespace ?? "")) {
      if (dependent.spelledOut.has(sourceKey(source))) continue;
      dependent.names.delete(sourceKey(source));
      this.#bySource.delete(indexKey(source, namespace), dependent);
    }
  }

  dependentsOf(source: LocalSourceRef, namespace: string | undefined): ObjectRef[] {
    return Array.from(this.#bySource.get(indexKey(source, namespace)), ({ ref }) => ref);
  }

  matchersOf({ meta }: Workload): BySourceKind<NameMatcher> | undefined {
    return this.#dependents.get(refKey(meta))?.matchers;
  }

  /** `remembered` are sources with a baseline, which stay linked after their deletion while a pattern matches. */
  of(workload: Workload, remembered: readonly LocalSourceRef[] = []): ConfigDependency[] {
    const dependent = this.#dependents.get(refKey(workload.meta));
    if (!dependent) return [];
    const isNamed = ({ kind, name }: LocalSourceRef): boolean => matchesName(dependent.matchers[kind], name);
    const gone = remembered.filter((name) => !dependent.names.has(sourceKey(name)) && isNamed(name));
    const references = new Map(workload.references.map((reference) => [sourceKey(reference), reference]));
    return [...dependent.names.values(), ...gone]
      .map((name) => this.#dependency(workload, name, references.get(sourceKey(name)), isNamed(name)))
      .sort((a, b) => (a.key < b.key ? -1 : 1));
  }

  #dependency(
    workload: Workload,
    { kind, name }: LocalSourceRef,
    reference: SourceReference | undefined,
    named: boolean,
  ): ConfigDependency {
    const source = this.#sources.get({ kind, name }, workload.meta.namespace);
    const decision = decideRestart({
      name,
      rules: workload.rules[kind],
      marks: source ?? UNMARKED,
      named,
      referenced: reference !== undefined,
      kindOn: this.#settings.follows[kind],
      selected: source?.selected ?? true,
      // Running every CronJob of a cluster out of turn is more than anyone means by that flag.
      autoReloadAll: this.#settings.autoReloadAll && workload.kind !== "CronJob",
    });
    return {
      kind,
      name,
      key: sourceKey({ kind, name }),
      source,
      reference,
      decision,
      container: reference?.container ?? workload.firstContainer ?? "",
      mirrorInSync: source && this.#sources.mirrorInSync(kind, source),
    };
  }

  #add(dependent: Dependent, { kind, name }: LocalSourceRef): void {
    dependent.names.set(sourceKey({ kind, name }), { kind, name });
    this.#bySource.add(indexKey({ kind, name }, dependent.ref.namespace), dependent);
  }
}

function indexKey(source: LocalSourceRef, namespace: string | undefined): string {
  return `${namespace}/${sourceKey(source)}`;
}
