import { isChosen } from "../../features/reflect/annotations";
import type { ObjectRef } from "../../kube/objects";
import { isSameObject } from "../../kube/objects";
import type { FindingIndex } from "../../protocol/finding-index";
import { effectOf, type Finding } from "../../protocol/findings";
import { pausesOn } from "../status/pauses";
import { mirrorsOf } from "./chain";

/** What a change to a ConfigMap's or a Secret's data would cause. Each object is given by its finding. */
export interface Impact {
  mirrors: Finding[];
  restarts: Finding[];
  /** Workloads that use it or one of its mirrors, and would keep running on the old data. */
  notRestarted: Finding[];
}

/** `keys` are the keys that would change. If it is empty, any key may. */
export function impactOf(index: FindingIndex, source: ObjectRef, keys: readonly string[] = []): Impact {
  const mirrors = new Set<Finding>();
  const restarts = new Set<Finding>();
  const consumers = new Set<Finding>();
  const isHeld = (finding: Finding): boolean =>
    isPaused(finding) || pausesOn(finding.object, index).length > 0;
  const queue = [source];
  for (const current of queue) {
    for (const finding of index.mentioning(current)) {
      const effect = effectOf(finding, current);
      if (!effect) continue;
      consumers.add(finding);
      const isUsed = keys.length === 0 || (effect.keys?.some((key) => keys.includes(key)) ?? true);
      if (effect.restarts && isUsed && !isHeld(finding)) restarts.add(finding);
    }
    const own = index.findingsOn(current).find(({ feature, parent }) => feature === "reflect" && !parent);
    const chosen = own?.mirroredKeys;
    if (chosen && keys.length > 0 && !keys.some((key) => isChosen(chosen, key))) continue;
    // A source takes its worst mirror's reason, so only the resume action shows its own pause.
    if (own?.actions?.includes("resume") || pausesOn(current, index).length > 0) continue;
    for (const mirror of mirrorsOf(index, current).filter(followsSource)) {
      // Mirrors can form a cycle.
      if (isSameObject(mirror.object, source) || mirrors.has(mirror) || isHeld(mirror)) continue;
      mirrors.add(mirror);
      queue.push(mirror.object);
    }
  }
  return {
    mirrors: [...mirrors],
    restarts: [...restarts],
    notRestarted: [...consumers].filter((consumer) => !restarts.has(consumer)),
  };
}

function followsSource(mirror: Finding): boolean {
  return ["in-sync", "pending", "drifted"].includes(mirror.state);
}

function isPaused({ actions = [], reason }: Finding): boolean {
  return actions.includes("resume") || reason === "Paused";
}
