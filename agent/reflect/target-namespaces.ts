import type { TargetNamespace } from "../../shared/features/reflect/plan-mirror";
import type { StringMap } from "../../shared/kube/objects";
import { Emitter } from "../../shared/util/emitter";
import { matchesGlob } from "../../shared/util/glob";
import type { Engine } from "../engine/engine";
import type { Cache } from "../engine/watch/cache";
import { NAMESPACE } from "../engine/write/control";

interface CachedNamespace {
  name: string;
  labels: StringMap;
  terminating: boolean;
}

/** The namespaces that mirrors can be in. */
export class TargetNamespaces {
  /** A namespace was created, deleted or relabelled, or began to terminate. */
  readonly changed = new Emitter<[name: string]>();
  /** The watch on Namespaces is live again, so their labels can be trusted. */
  readonly becameCurrent = new Emitter();
  readonly cache: Cache<CachedNamespace>;
  readonly #scope: readonly string[] | undefined;
  readonly #ownNamespace: string;
  readonly #excluded: readonly string[];

  constructor({ watches, settings }: Engine, excluded: readonly string[]) {
    this.#scope = settings.scope;
    this.#ownNamespace = settings.ownNamespace;
    this.#excluded = excluded;
    this.cache = watches.cache({
      type: NAMESPACE,
      scope: "cluster",
      project: ({ metadata }, { name, deleting }) =>
        this.#isInScope(name) ? { name, labels: metadata.labels ?? {}, terminating: deleting } : undefined,
    });
    this.cache.changed.listen(({ meta, before, after }) => {
      if (JSON.stringify(before) !== JSON.stringify(after)) this.changed.emit(meta.name);
    });
    watches.stateChanged.listen(({ id }) => {
      if (this.cache.isCurrent && this.cache.watcherIds().includes(id)) this.becameCurrent.emit();
    });
  }

  names(): readonly string[] {
    return this.#scope ?? Array.from(this.cache.values(), ({ name }) => name);
  }

  get(name: string): TargetNamespace {
    const namespace = this.cache.get({ name });
    // An agent with only Roles cannot list Namespaces, so it assumes that those in `--namespaces` exist.
    const assumed = this.#scope?.includes(name) === true && this.cache.whyUnreadable() !== undefined;
    return {
      name,
      exists: namespace !== undefined || assumed,
      // Cached labels are not used while the watch is behind: a label that allows a Secret may have been
      // removed.
      labels: this.cache.isCurrent ? namespace?.labels : undefined,
      terminating: namespace?.terminating ?? false,
      excluded: this.isExcluded(name),
      own: name === this.#ownNamespace,
    };
  }

  isExcluded(name: string | undefined): boolean {
    return this.#excluded.some((glob) => matchesGlob(glob, name ?? ""));
  }

  #isInScope(name: string): boolean {
    return this.#scope?.includes(name) ?? true;
  }
}
