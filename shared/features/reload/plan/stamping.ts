import { LAST_RELOADED_FROM, RELOADED } from "../annotations";
import type { ConfigDependency } from "../model/dependency-index";
import type { ReloadStrategy } from "../model/settings";
import { comparableValueOf, type Stamp, stampKey, variableName } from "../model/stamps";
import type { Workload } from "../model/workload";

/** What Reloader writes for a deleted source. */
const DELETED_HASH = "aae45badef99284e4dae01d6046154ea9d99532f";

/** The hash that the template holds for a source, by the strategy in use. */
export function stampedHash(
  { stamps }: Workload,
  dependency: ConfigDependency,
  strategy: ReloadStrategy,
): string | undefined {
  if (strategy === "env-vars")
    return stamps[stampKey({ container: dependency.container, name: variableName(dependency) })];
  const [source, hash] = stamps[LAST_RELOADED_FROM]?.split("=") ?? [];
  return strategy === "annotations" && source === `${dependency.kind.toUpperCase()}/${dependency.name}`
    ? hash
    : undefined;
}

export interface StampInput {
  workload: Workload;
  causes: readonly ConfigDependency[];
  strategy: ReloadStrategy;
  marker: string;
  now: number;
}

/** Reloader's stamps, byte for byte. The `opaque` strategy has none. */
export function reloaderStamps({ workload, causes, strategy, now }: Omit<StampInput, "marker">): Stamp[] {
  if (strategy === "env-vars") {
    const stamps = causes.map((dependency) => ({
      container: dependency.container,
      name: variableName(dependency),
      value: dependency.source?.hash,
    }));
    // The sources `a.b` and `a-b` share a variable.
    return [...new Map(stamps.map((stamp) => [stampKey(stamp), stamp])).values()];
  }
  const last = causes.at(-1);
  if (!last || strategy === "opaque") return [];
  const value = JSON.stringify({
    type: last.kind.toUpperCase(),
    name: last.name,
    namespace: workload.meta.namespace,
    hash: last.source?.hash ?? DELETED_HASH,
    containerRefs: [last.container],
    observedAt: Math.floor(now / 1000),
  });
  return [{ name: LAST_RELOADED_FROM, value }];
}

/** Edits that are sure to change the template, since only that restarts pods. */
export function stampsFor(input: StampInput): Stamp[] {
  const stamps = reloaderStamps(input);
  const changes = stamps.some((stamp) => comparableValueOf(stamp) !== input.workload.stamps[stampKey(stamp)]);
  return changes ? stamps : [...stamps, { name: RELOADED, value: input.marker }];
}
