import * as v from "valibot";
import type { StringMap } from "../../../kube/objects";
import type { PodSpec } from "../../../kube/pod-template";
import { LAST_RELOADED_FROM, RELOADED } from "../annotations";
import type { LocalSourceRef } from "../references";

/** An edit to a pod template: a variable in a container, or with no container, an annotation. */
export interface Stamp {
  container?: string;
  name: string;
  /** Undefined removes it. */
  value: string | undefined;
}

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

/** Identifies a stamp within its template: `CONTAINER:VARIABLE`, or the annotation's key. It is stored in the ledger. */
export function stampKey({ container, name }: Omit<Stamp, "value">): string {
  return container === undefined ? name : `${container}:${name}`;
}

/** The value of a stamp, without the time at which it was written. */
export function comparableValueOf({ name, value }: Stamp): string | undefined {
  const parsed = name === LAST_RELOADED_FROM ? v.safeParse(LastReloadedFrom, value) : undefined;
  return parsed?.success ? `${parsed.output.type}/${parsed.output.name}=${parsed.output.hash}` : value;
}

/** The comparable value of each stamp on a template, by stamp key. */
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
