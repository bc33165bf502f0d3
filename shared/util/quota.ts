import { entryOf } from "./maps";

interface NamespaceUsage {
  costs: Map<string, number>;
  total: number;
  refused: ReadonlySet<string>;
}

/**
 * Limits what the objects of each namespace may cost together. The costliest are refused until the rest fit,
 * so the outcome does not depend on the order in which they were seen.
 */
export class NamespaceQuota {
  readonly #limits: { object: number; namespace: number };
  readonly #usage = new Map<string, NamespaceUsage>();

  constructor(limits: { object: number; namespace: number }) {
    this.#limits = limits;
  }

  /** A negative amount gives back what was charged. Call `settle` afterwards. */
  charge(namespace: string, key: string, amount: number): void {
    if (amount === 0) return;
    const usage = entryOf(this.#usage, namespace, () => ({
      costs: new Map(),
      total: 0,
      refused: new Set<string>(),
    }));
    const cost = (usage.costs.get(key) ?? 0) + amount;
    if (cost > 0) usage.costs.set(key, cost);
    else usage.costs.delete(key);
    usage.total += amount;
  }

  /** Gives back all that an object was charged. Call `settle` afterwards. */
  release(namespace: string, key: string): void {
    this.charge(namespace, key, -(this.#usage.get(namespace)?.costs.get(key) ?? 0));
  }

  isRefused(namespace: string, key: string): boolean {
    return this.#usage.get(namespace)?.refused.has(key) ?? false;
  }

  /** Decides which objects are refused. Returns the keys for which that has changed. */
  settle(namespace: string): string[] {
    const usage = this.#usage.get(namespace);
    if (!usage) return [];
    const refused = new Set<string>();
    if (usage.total > Math.min(this.#limits.object, this.#limits.namespace)) {
      let sum = 0;
      for (const [key, cost] of [...usage.costs].sort(([a, x], [b, y]) => x - y || (a < b ? -1 : 1))) {
        sum += cost;
        if (cost > this.#limits.object || sum > this.#limits.namespace) refused.add(key);
      }
    }
    const before = usage.refused;
    usage.refused = refused;
    if (usage.costs.size === 0) this.#usage.delete(namespace);
    return [...before, ...refused].filter((key) => before.has(key) !== refused.has(key));
  }
}
