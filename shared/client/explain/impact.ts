import { isChosen } from "../../features/reflect/annotations";
import type { ObjectRef } from "../../kube/objects";
import { type FindingIndex, isSameObject } from "../../protocol/finding-index";
import { effectOf, type Finding } from "../../protocol/findings";
import { mirrorsOf } from "./chain";

/** What a change to a ConfigMap's or a Secret's data would set off. Each object is given by its finding. */
export interface Impact {
  mirrors: Finding[];
  restarts: Finding[];
  /** Workloads that use it or a mirror, and would go on with the old data. */
  bystanders: Finding[];
}

/** `keys` are those that would change. With none, any may. */
export function impactOf(index: FindingIndex, source: ObjectRef, keys: readonly string[] = []): Impact {
  const mirrors = new Set<Finding>();
  const restarts = new Set<Finding>();
  const users = new Set<Finding>();
  const holders = [source];
  for (const holder of holders) {
    for (const finding of index.mentioning(holder)) {
      const effect = effectOf(finding, holder);
      if (!effect) continue;
      users.add(finding);
      const isUsed = keys.length === 0 || (effect.keys?.some((key) => keys.includes(key)) ?? true);
      if (effect.restarts && isUsed && !isPaused(finding)) restarts.add(finding);
    }
    const own = index.findingsOn(holder).find(({ feature, parent }) => feature === "reflect" && !parent);
    const chosen = own?.mirroredKeys;
    if (chosen && keys.length > 0 && !keys.some((key) => isChosen(chosen, key))) continue;
    // A source's reason is that of its worst mirror, so only the action tells of its own pause.
    if (own?.actions?.includes("resume")) continue;
    for (const mirror of mirrorsOf(index, holder).filter(follows)) {
      // Mirrors can form a cycle.
      if (isSameObject(mirror.object, source) || mirrors.has(mirror)) continue;
      mirrors.add(mirror);
      holders.push(mirror.object);
    }
  }
  return {
    mirrors: [...mirrors],
    restarts: [...restarts],
    bystanders: [...users].filter((user) => !restarts.has(user)),
  };
}

function follows(mirror: Finding): boolean {
  return ["in-sync", "pending", "drifted"].includes(mirror.state) && !isPaused(mirror);
}

function isPaused({ actions = [], reason }: Finding): boolean {
  return actions.includes("resume") || reason === "Paused";
}
