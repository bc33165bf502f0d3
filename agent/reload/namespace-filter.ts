import type { Condition } from "../../shared/features/common/report";
import type { ReloadSettings } from "../../shared/features/reload/model/settings";
import { namespaceExclusionOf } from "../../shared/features/reload/plan/exemptions";
import { matchesSelector } from "../../shared/kube/selector";
import { Emitter } from "../../shared/util/emitter";
import type { Engine } from "../engine/engine";
import type { Cache, CacheStatus } from "../engine/watch/cache";
import { NAMESPACE } from "../engine/write/control";

/** Reloader's two namespace filters. They narrow reloading only, never a watch. */
export class NamespaceFilter {
  /** A namespace has come into scope, or left it. */
  readonly changed = new Emitter<[namespace: string]>();
  readonly views: readonly CacheStatus[];
  readonly #ignored: readonly string[];
  /** Holds those that pass the selector. Undefined if there is no selector. */
  readonly #selected: Cache<true> | undefined;

  constructor({ watches }: Engine, { ignoredNamespaces, namespaceSelector }: ReloadSettings) {
    this.#ignored = ignoredNamespaces;
    if (namespaceSelector.length > 0) {
      this.#selected = watches.cache({
        type: NAMESPACE,
        scope: "cluster",
        project: ({ metadata }) => matchesSelector(namespaceSelector, metadata.labels) || undefined,
      });
    }
    this.views = this.#selected ? [this.#selected] : [];
    this.#selected?.changed.listen(({ meta, before, after }) => {
      if (before !== after) this.changed.emit(meta.name);
    });
  }

  whyUnreadable(): Condition | undefined {
    return this.#selected?.whyUnreadable();
  }

  /** Why nothing is restarted in the namespace. It completes "because". */
  excludes(namespace = ""): string | undefined {
    const isSelected = !this.#selected || this.#selected.get({ name: namespace }) === true;
    return namespaceExclusionOf(namespace, { ignoredNamespaces: this.#ignored }, isSelected);
  }
}
