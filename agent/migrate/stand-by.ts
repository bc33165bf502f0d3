import type { Report } from "../../shared/features/common/report";
import { describeRef } from "../../shared/kube/objects";
import { WORKLOAD_KINDS } from "../../shared/kube/workloads";
import { Emitter } from "../../shared/util/emitter";
import { listOf } from "../../shared/util/text";
import type { Engine } from "../engine/engine";
import type { Cache } from "../engine/watch/cache";
import type { Hold } from "../engine/write/write-result";
import type { WriteGuard, WriteSubject } from "../engine/write/writer";
import {
  actsIn,
  distinct,
  FEATURE_OF,
  type Predecessor,
  recognizePredecessor,
  scopeOf,
  type Tool,
} from "./predecessor";

/** The labels of the two charts. Any other installation is found by its Deployment's image. */
const POD_SELECTORS = ["app.kubernetes.io/name in (reflector,reloader)", "provider=stakater"];

/** What each tool writes. Two writers of one object would undo or repeat each other's work. */
const WRITES: Record<Tool, readonly string[]> = {
  Reflector: ["Secret", "ConfigMap"],
  Reloader: WORKLOAD_KINDS,
};

/** Holds a feature's writes wherever the tool that it replaces still runs. Baselines go on being stored. */
export function standBy(engine: Engine, features: readonly string[]): void {
  const tools = (["Reflector", "Reloader"] as const).filter((tool) => features.includes(FEATURE_OF[tool]));
  if (tools.length > 0) engine.addWriteGuard(new Predecessors(engine, tools));
}

class Predecessors implements WriteGuard {
  readonly changed = new Emitter();
  readonly #engine: Engine;
  readonly #tools: readonly Tool[];
  readonly #caches: Cache<Predecessor>[];
  #running: Predecessor[] = [];

  constructor(engine: Engine, tools: readonly Tool[]) {
    this.#engine = engine;
    this.#tools = tools;
    const watch = (
      apiVersion: string,
      kind: "Pod" | "Deployment",
      labelSelector?: string,
    ): Cache<Predecessor> =>
      engine.watches.cache({
        type: { apiVersion, kind },
        labelSelector,
        project: (object) => recognizePredecessor(kind, object),
      });
    this.#caches = [
      watch("apps/v1", "Deployment"),
      ...POD_SELECTORS.map((selector) => watch("v1", "Pod", selector)),
    ];
    for (const cache of this.#caches) cache.changed.listen(() => this.#update());
  }

  get hasSynced(): boolean {
    return this.#caches.every((cache) => cache.hasSynced);
  }

  holdFor({ target: { kind, namespace = "" }, as }: WriteSubject): Hold | undefined {
    // An impersonated write is a trigger's, which neither tool would make.
    const predecessor =
      as === undefined &&
      this.#running.find((one) => WRITES[one.tool].includes(kind) && actsIn(one, namespace));
    return predecessor
      ? {
          reason: "StandingBy",
          because: `${predecessor.tool} still runs, as ${describeRef(predecessor.object)}`,
        }
      : undefined;
  }

  #update(): void {
    const { settings, findings, log } = this.#engine;
    const running = distinct(this.#caches.flatMap((cache) => [...cache.values()])).filter(
      (one) =>
        this.#tools.includes(one.tool) &&
        (settings.scope?.some((namespace) => actsIn(one, namespace)) ?? true),
    );
    if (JSON.stringify(running) === JSON.stringify(this.#running)) return;

    const watchers = this.#caches.flatMap((cache) => cache.watcherIds());
    for (const tool of this.#tools) {
      const reports = running
        .filter((one) => one.tool === tool)
        .map(settings.dryRun ? reportInDryRun : reportOn);
      findings.publish({ id: `stand-by:${tool}`, feature: FEATURE_OF[tool], watchers }, reports);
      if (reports.length === 0 && !settings.dryRun && this.#running.some((one) => one.tool === tool))
        log.info("taking over", { from: tool });
    }
    this.#running = running;
    this.changed.emit();
  }
}

function reportOn(predecessor: Predecessor): Report {
  const { tool, object } = predecessor;
  const scope = scopeOf(predecessor);
  const what = tool === "Reflector" ? "writes no mirror" : "restarts nothing";
  return {
    object,
    state: "blocked",
    reason: "StandingBy",
    summary: `standing by while ${tool} runs`,
    message: `Undrift ${what}${scope ? ` in ${listOf(scope)}` : ""} while ${tool} runs; stop or uninstall it, and Undrift takes over by itself.`,
  };
}

/** A dry run writes nothing, so it does not stand by. It only says that the tool runs. */
function reportInDryRun({ tool, object }: Predecessor): Report {
  const what = tool === "Reflector" ? "A mirror that stays drifted" : "A workload that stays drifted";
  return {
    object,
    state: "inactive",
    reason: "PredecessorRuns",
    summary: `${tool} runs here`,
    message: `${what} is one that ${tool} has missed. An installed agent would stand by until ${tool} stops.`,
  };
}
