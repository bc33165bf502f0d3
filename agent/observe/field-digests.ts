import { createHmac } from "node:crypto";
import type { KubeObject } from "../../shared/kube/objects";
import { truncate } from "../../shared/util/text";
import { isRecord } from "../../shared/util/values";

/** The digests of one field. They show that it has changed, but not its value. */
interface FieldDigest {
  whole: number;
  /** The digest of the value with its timestamps removed. */
  withoutTimes: number;
}

export type FieldDigests = ReadonlyMap<string, FieldDigest>;

export interface FieldChange {
  path: string;
  onlyTimestamp: boolean;
  /** The field managers that own the field now. A field that was removed has none. */
  owners: readonly string[];
}

/** The part of one manager's `fieldsV1` that belongs to a field. */
interface FieldOwnership {
  manager: string;
  fields: Record<string, unknown>;
}

interface KeyedOwnership {
  key: [name: string, value: unknown][];
  owned: unknown;
}

const keyedOwnerships = new WeakMap<FieldOwnership["fields"], KeyedOwnership[]>();

export const MAX_FIELDS = 2000;
/** Anything deeper counts as one field. */
const MAX_DEPTH = 16;
const MAX_PATH_LENGTH = 400;

/** The API server changes these by itself on a write. */
const SERVER_MANAGED_FIELDS = new Set([
  "metadata.resourceVersion",
  "metadata.generation",
  "metadata.managedFields",
]);

/** RFC 3339 and Go's own format, or Unix time in seconds, milliseconds, microseconds or nanoseconds. */
const TIMESTAMP =
  /\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,9})?(?: [+-]\d{4} \S{1,6} m=[+-][\d.]{1,30})?|\b(\d{10})(?:\d{3}){0,3}(?:\.\d{1,9})?\b/g;
/** A number is taken for a time only if it is this close to the present. */
const NEAR_SECONDS = 86_400;

/**
 * Compares an object with the digests of its last version. Returns undefined if it has too many fields. `key`
 * is random and stays in memory, so the digests cannot be matched against guessed values.
 */
export function compareFields(
  before: FieldDigests | undefined,
  object: KubeObject,
  key: Buffer,
): { digests: FieldDigests; changes: FieldChange[] } | undefined {
  const digests = new Map<string, FieldDigest>();
  const changes: FieldChange[] = [];
  const digest = (text: string): number => createHmac("sha256", key).update(text).digest().readUInt32BE();

  for (const { path, value, ownerships } of fieldsOf(object, "", ownershipsOf(object), 0)) {
    if (digests.size === MAX_FIELDS) return undefined;
    const text = JSON.stringify(value);
    const whole = digest(text);
    const old = before?.get(path);
    const current = old?.whole === whole ? old : { whole, withoutTimes: digest(withoutTimestamps(text)) };
    digests.set(path, current);
    if (before && current !== old) {
      const owners = ownerships.map(({ manager }) => manager);
      changes.push({ path, onlyTimestamp: old?.withoutTimes === current.withoutTimes, owners });
    }
  }
  for (const path of before?.keys() ?? []) {
    if (!digests.has(path)) changes.push({ path, onlyTimestamp: false, owners: [] });
  }
  return { digests, changes };
}

function withoutTimestamps(text: string): string {
  return text.replace(TIMESTAMP, (match, seconds?: string) =>
    seconds === undefined || Math.abs(Number(seconds) - Date.now() / 1000) < NEAR_SECONDS ? "" : match,
  );
}

function ownershipsOf({ metadata }: KubeObject): FieldOwnership[] {
  return (metadata.managedFields ?? []).flatMap(({ manager, ...entry }) =>
    manager && "fieldsV1" in entry && isRecord(entry.fieldsV1) ? [{ manager, fields: entry.fieldsV1 }] : [],
  );
}

function* fieldsOf(
  value: unknown,
  path: string,
  ownerships: readonly FieldOwnership[],
  depth: number,
): Generator<{ path: string; value: unknown; ownerships: readonly FieldOwnership[] }> {
  if (SERVER_MANAGED_FIELDS.has(path)) return;
  if (typeof value !== "object" || value === null || depth === MAX_DEPTH || path.length > MAX_PATH_LENGTH) {
    yield { path: truncate(path, MAX_PATH_LENGTH), value, ownerships };
  } else if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) {
      const inner = narrow(ownerships, (fields) => ownershipOfItem(fields, item));
      yield* fieldsOf(item, `${path}[${index}]`, inner, depth + 1);
    }
  } else {
    for (const [name, field] of Object.entries(value)) {
      const step = /^[\w-]+$/.test(name) ? `${path && "."}${name}` : `[${JSON.stringify(name)}]`;
      const inner = narrow(ownerships, (fields) => fields[`f:${name}`]);
      yield* fieldsOf(field, path + step, inner, depth + 1);
    }
  }
}

/** An entry of `fieldsV1` with no children owns an atomic value, and so everything inside it. */
function narrow(
  ownerships: readonly FieldOwnership[],
  partOf: (fields: FieldOwnership["fields"]) => unknown,
): FieldOwnership[] {
  const parts = ownerships.flatMap(({ manager, fields }) => {
    const part = partOf(fields);
    return isRecord(part) ? [{ manager, fields: part }] : [];
  });
  return parts.length > 0 ? parts : ownerships.filter(({ fields }) => Object.keys(fields).length === 0);
}

/** `fieldsV1` names an item of a set as `v:VALUE`, and an item of a keyed list as `k:{"name":"web"}`. */
function ownershipOfItem(fields: FieldOwnership["fields"], item: unknown): unknown {
  if (!isRecord(item)) return fields[`v:${JSON.stringify(item)}`];
  return keyedOwnershipsIn(fields).find(({ key }) => key.every(([name, value]) => item[name] === value))
    ?.owned;
}

/** The keys are parsed once for each list. Parsing them for each item would take quadratic time. */
function keyedOwnershipsIn(fields: FieldOwnership["fields"]): KeyedOwnership[] {
  const ownerships =
    keyedOwnerships.get(fields) ??
    Object.entries(fields).flatMap(([name, owned]) =>
      name.startsWith("k:") ? { key: Object.entries(JSON.parse(name.slice(2))), owned } : [],
    );
  keyedOwnerships.set(fields, ownerships);
  return ownerships;
}
