import type { MirrorPlan } from "../../shared/features/reflect/plan-mirror";
import type { ObjectRef } from "../../shared/kube/objects";
import { entryOf } from "../../shared/util/maps";

interface Conflict {
  target: ObjectRef;
  /** The namespaces of the sources that lost. They have the target's name. */
  losers: ReadonlySet<string>;
  why: string;
}

/** Where each source cannot have its mirror's name. A source reports all such namespaces in one finding. */
export class LostNames {
  /** By name, and then by namespace. */
  readonly #conflicts = new Map<string, Map<string, Conflict>>();

  /** Returns the sources for which something has changed. */
  set(target: ObjectRef, conflict: MirrorPlan["conflict"]): ObjectRef[] {
    const byNamespace = entryOf(this.#conflicts, target.name, () => new Map());
    const before = byNamespace.get(target.namespace ?? "");
    const losers = new Set(conflict?.losers.map(({ meta }) => meta.namespace ?? ""));
    if (conflict) byNamespace.set(target.namespace ?? "", { target, losers, why: conflict.why });
    else byNamespace.delete(target.namespace ?? "");
    if (byNamespace.size === 0) this.#conflicts.delete(target.name);

    const was = before?.losers ?? new Set<string>();
    return [...new Set([...was, ...losers])]
      .filter((namespace) => before?.why !== conflict?.why || was.has(namespace) !== losers.has(namespace))
      .map((namespace) => ({ ...target, namespace }));
  }

  /** For each namespace in which the source lost, what has its name there. */
  of({ namespace = "", name }: ObjectRef): Map<string, string> {
    const conflicts = [...(this.#conflicts.get(name) ?? [])];
    return new Map(
      conflicts.filter(([, { losers }]) => losers.has(namespace)).map(([at, { why }]) => [at, why]),
    );
  }

  targets(): ObjectRef[] {
    return [...this.#conflicts.values()].flatMap((each) => Array.from(each.values(), ({ target }) => target));
  }
}
