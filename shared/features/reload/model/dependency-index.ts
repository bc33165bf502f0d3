import { type ObjectRef, refKey } from "../../../kube/objects";
import { Emitter } from "../../../util/emitter";
import { MultiMap } from "../../../util/multimap";
import { type BySourceKind, bySourceKind, SOURCE_KINDS, type SourceKind } from "../annotations";
import { compileNames, matchesName, type NameMatcher } from "../names";
import { type LocalSourceRef, type SourceReference, sourceKey } from "../references";
import { decideRestart, type RestartDecision } from "../restart-rules";
import { digestOf } from "./content";
import { isMirrorInSync, type MirrorNamespace } from "./mirrors";
import type { ReloadSettings } from "./settings";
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
  /** Whether a mirror equals its source. Undefined if it is no mirror, or has no source that allows its namespace. */
  mirrorInSync: boolean | undefined;
}

/** Reads sources from a cache. */
export interface SourceLister {
  get(source: LocalSourceRef, namespace: string | undefined): ConfigSource | undefined;
  namesIn(kind: SourceKind, namespace: string): string[];
  namespaceOf(name: string): MirrorNamespace;
}

interface Dependent {
  workload: Workload;
  /** Changes with anything in the workload that decides which sources restart it. */
  signature: string;
  matchers: BySourceKind<NameMatcher>;
  /** By source key. */
  names: Map<string, LocalSourceRef>;
  /** The keys that need no pattern, and so stay whether or not the source exists. */
  permanent: ReadonlySet<string>;
}

const NO_ANNOTATIONS = { match: false, ignore: false };

/**
 * Which workloads depend on which sources. A namespace is searched only when a workload gets a new
 * pattern, so a change to a source costs one look-up.
 */
export class DependencyIndex {
  /** A workload has begun or ceased to depend on this source, or a change to it would now do something else. */
  readonly dependentsChanged = new Emitter<[source: LocalSourceRef, namespace: string | undefined]>();
  readonly #sources: SourceLister;
  readonly #settings: ReloadSettings;
  readonly #dependents = new Map<string, Dependent>();
  readonly #bySource = new MultiMap<Dependent>();
  /** By namespace. */
  readonly #withPatterns = new MultiMap<Dependent>();

  constructor(sources: SourceLister, settings: ReloadSettings) {
    this.#sources = sources;
    this.#settings = settings;
  }

  /** Call this for each new version of a workload. */
  track(workload: Workload): void {
    const { meta, references, rules } = workload;
    const signature = signatureOf(workload);
    const known = this.#dependents.get(refKey(meta));
    if (known?.signature === signature) {
      known.workload = workload;
      return;
    }
    this.forget(meta);

    const matchers = bySourceKind((kind) => compileNames(rules[kind].patterns));
    const literals = SOURCE_KINDS.flatMap((kind) => matchers[kind].literals.map((name) => ({ kind, name })));
    const permanent = new Set([...references, ...literals].map(sourceKey));
    const dependent = { workload, signature, matchers, permanent, names: new Map() };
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
    for (const name of dependent.names.values()) {
      this.#bySource.delete(indexKey(name, workload.namespace), dependent);
      this.dependentsChanged.emit(name, workload.namespace);
    }
  }

  /** Call this for each source that appears. */
  addSource(source: LocalSourceRef, namespace: string | undefined): void {
    for (const dependent of this.#withPatterns.get(namespace ?? "")) {
      if (matchesName(dependent.matchers[source.kind], source.name)) this.#add(dependent, source);
    }
  }

  /** Call this for each source that is deleted. Names with a hash in them would otherwise pile up. */
  removeSource(source: LocalSourceRef, namespace: string | undefined): void {
    for (const dependent of this.#withPatterns.get(namespace ?? "")) {
      if (dependent.permanent.has(sourceKey(source))) continue;
      dependent.names.delete(sourceKey(source));
      this.#bySource.delete(indexKey(source, namespace), dependent);
    }
  }

  dependentsOf(source: LocalSourceRef, namespace: string | undefined): Workload[] {
    return Array.from(this.#bySource.get(indexKey(source, namespace)), ({ workload }) => workload);
  }

  /** Why entries of the workload's `reload` keys are skipped. */
  patternProblemsOf({ meta }: Workload): BySourceKind<readonly string[]> {
    const matchers = this.#dependents.get(refKey(meta))?.matchers;
    return bySourceKind((kind) => matchers?.[kind].problems ?? []);
  }

  /** `remembered` are sources with a baseline, which stay dependencies after their deletion while a pattern matches. */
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
      source: source ?? NO_ANNOTATIONS,
      named,
      referenced: reference !== undefined,
      kindOn: this.#settings.follows[kind],
      selected: source?.selected ?? true,
      // Nobody who sets that flag wants every CronJob of the cluster to run outside its schedule.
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
      mirrorInSync: source && this.#mirrorInSync(kind, source),
    };
  }

  #mirrorInSync(kind: SourceKind, mirror: ConfigSource): boolean | undefined {
    const { mirrorOf } = mirror;
    const original = mirrorOf && this.#sources.get({ kind, name: mirrorOf.name }, mirrorOf.namespace);
    return isMirrorInSync(mirror, original, (name) => this.#sources.namespaceOf(name));
  }

  #add(dependent: Dependent, { kind, name }: LocalSourceRef): void {
    dependent.names.set(sourceKey({ kind, name }), { kind, name });
    const { namespace } = dependent.workload.meta;
    this.#bySource.add(indexKey({ kind, name }, namespace), dependent);
    this.dependentsChanged.emit({ kind, name }, namespace);
  }
}

function signatureOf(workload: Workload): string {
  const { meta, references, rules, optedInToRollout, suspended, finished, owner, firstContainer } = workload;
  const exemptions = [meta.deleting, optedInToRollout, suspended, finished, owner?.kind, firstContainer];
  return digestOf(JSON.stringify([references.map(sourceKey), rules, exemptions]));
}

function indexKey(source: LocalSourceRef, namespace: string | undefined): string {
  return `${namespace}/${sourceKey(source)}`;
}
