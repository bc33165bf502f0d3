import * as v from "valibot";
import type { Strategy } from "../../../../agent/reload/flags";
import type { StringMap } from "../../../kube/objects";
import type { PodSpec } from "../../../kube/pod-template";
import { LAST_RELOADED_FROM, RELOADED } from "../annotations";
import type { LocalSourceRef } from "../references";
import type { ConfigDependency } from "./dependency-index";
import type { Workload } from "./workload";

/** An edit to a pod template: a variable in a container, or with no container, an annotation. */
export interface Stamp {
  container?: string;
  name: string;
  /** Undefined removes it. */
  value: string | undefined;
}

/** What Reloader writes for a deleted source. */
const DELETED_HASH = "aae45badef99284e4dae01d6046154ea9d99532f";

const LastReloadedFrom = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({ type: v.string(), name: v.string(), hash: v.string() }),
);

export function variableName({ kind, name }: LocalSourceRef): string {
  const words = name.toUpperCase().replace(/[^A-Z0-9]+/g, "_");
  return `STAKATER_${words}_${kind.toUpperCase()}`;
}

export function isStampVariable(name: string): boolean {
  return /^STAKATER_\w*_(CONFIGMAP|SECRET|SECRETPROVIDERCLASS)$/.test(name);
}

export function isStampAnnotation(key: string): boolean {
  return key === LAST_RELOADED_FROM || key === RELOADED;
}

/** Where a stamp is in its template. */
export function stampKey({ container, name }: Omit<Stamp, "value">): string {
  return container === undefined ? name : `${container}:${name}`;
}

/** What a stamp says, without the time at which it was written. */
export function comparableValueOf({ name, value }: Stamp): string | undefined {
  const parsed = name === LAST_RELOADED_FROM ? v.safeParse(LastReloadedFrom, value) : undefined;
  return parsed?.success ? `${parsed.output.type}/${parsed.output.name}=${parsed.output.hash}` : value;
}

/** The gist of each stamp on a template, by place. */
export function readStamps(annotations: StringMap, { containers }: PodSpec): StringMap {
  const stamps: Stamp[] = [
    ...Object.entries(annotations).flatMap(([name, value]) =>
      isStampAnnotation(name) ? { name, value } : [],
    ),
    ...containers.flatMap(({ name: container, env }) =>
      env.flatMap(({ name, value }) => (isStampVariable(name) ? { container, name, value } : [])),
    ),
  ];
  return Object.fromEntries(stamps.map((stamp) => [stampKey(stamp), comparableValueOf(stamp) ?? ""]));
}

/** The hash that the template holds for a source, by the strategy in use. */
export function stampedHash(
  { stamps }: Workload,
  dependency: ConfigDependency,
  strategy: Strategy,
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
  strategy: Strategy;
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
export function stampsFor(stamping: StampInput): Stamp[] {
  const stamps = reloaderStamps(stamping);
  const changes = stamps.some(
    (stamp) => comparableValueOf(stamp) !== stamping.workload.stamps[stampKey(stamp)],
  );
  return changes ? stamps : [...stamps, { name: RELOADED, value: stamping.marker }];
}
