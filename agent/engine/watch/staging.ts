import { entryOf } from "../../../shared/util/maps";
import type { CacheBudget } from "./cache-budget";
import type { Meta } from "./meta";

/** What a list holds until it commits. That counts against the budget, since a first list holds everything. */
export class Staging<Version extends { meta: Meta; bytes: number }> {
  /** The objects whose deletion was seen while the list ran. */
  readonly deletedUids = new Set<string>();
  /** A full list has begun since. */
  isOvertaken = false;
  readonly #budget: CacheBudget;
  readonly #byNamespace = new Map<string | undefined, { versions: Version[]; charged: number }>();

  constructor(budget: CacheBudget) {
    this.#budget = budget;
  }

  /** Only the growth over the `known` version is charged, so that a new list of the same objects always fits. */
  add(version: Version, known: Meta | undefined): void {
    const { namespace } = version.meta;
    const growth = Math.max(0, version.bytes - (known?.bytes ?? 0));
    const staged = entryOf(this.#byNamespace, namespace, () => ({ versions: [], charged: 0 }));
    staged.versions.push(version);
    staged.charged += growth;
    this.#budget.charge(namespace, growth);
  }

  drop(namespace: string | undefined): void {
    this.#budget.charge(namespace, -(this.#byNamespace.get(namespace)?.charged ?? 0));
    this.#byNamespace.delete(namespace);
  }

  take(): Version[] {
    const all = [...this.#byNamespace.values()].flatMap(({ versions }) => versions);
    for (const namespace of this.#byNamespace.keys()) this.drop(namespace);
    return all;
  }
}
