import type { ObjectRef } from "../../kube/objects";
import { isSameObject } from "../../kube/objects";
import type { FindingIndex } from "../../protocol/finding-index";
import { effectOf, type Finding } from "../../protocol/findings";
import { pausesOn } from "../status/pauses";
import { mirrorsOf } from "./chain";

/** What follows a ConfigMap or a Secret at present, by the findings. `shared/preview` judges an actual change. */
export interface Impact {
  mirrors: Finding[];
  restarts: Finding[];
  /** Workloads that use it or one of its mirrors, and would keep running on the old data. */
  notRestarted: Finding[];
}

export function impactOf(index: FindingIndex, source: ObjectRef): Impact {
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
      if (effect.restarts && !isHeld(finding)) restarts.add(finding);
    }
    const own = index.findingsOn(current).find(({ feature, parent }) => feature === "reflect" && !parent);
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
