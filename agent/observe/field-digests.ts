import { createHmac } from "node:crypto";
import type { KubeObject } from "../../shared/kube/objects";
import { truncate } from "../../shared/util/text";
import { isRecord } from "../../shared/util/values";

/** What is kept of one field: enough to tell that it has changed, and nothing to read. */
interface FieldDigest {
  whole: number;
  /** Of the value with its timestamps left out. */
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
  claim: unknown;
}

const keyedClaims = new WeakMap<FieldOwnership["fields"], KeyedOwnership[]>();

const MAX_FIELDS = 2000;
/** Anything deeper counts as one field. */
const MAX_DEPTH = 16;
const MAX_PATH_LENGTH = 400;

/** The API server changes these by itself on a write. */
const BOOKKEEPING = new Set(["metadata.resourceVersion", "metadata.generation", "metadata.managedFields"]);

/** RFC 3339 and Go's own format, or Unix time in seconds, milliseconds, microseconds or nanoseconds. */
const TIMESTAMP =
  /\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,9})?(?: [+-]\d{4} \S{1,6} m=[+-][\d.]{1,30})?|\b(\d{10})(?:\d{3}){0,3}(?:\.\d{1,9})?\b/g;
/** A number is taken for a time only if it is this close to the present. */
const NEAR_SECONDS = 86_400;

/**
 * Compares an object with the fingerprint of its last version. `key` is random and stays in memory, so a
 * fingerprint cannot be matched against guessed values. Gives undefined for an object with too many fields.
 */
export function compareFields(
  before: FieldDigests | undefined,
  object: KubeObject,
  key: Buffer,
): { fingerprint: FieldDigests; changes: FieldChange[] } | undefined {
  const fingerprint = new Map<string, FieldDigest>();
  const changes: FieldChange[] = [];
  const digest = (text: string): number => createHmac("sha256", key).update(text).digest().readUInt32BE();

  for (const { path, value, claims } of fieldsOf(object, "", claimsOn(object), 0)) {
    if (fingerprint.size === MAX_FIELDS) return undefined;
    const text = JSON.stringify(value);
    const whole = digest(text);
    const old = before?.get(path);
    const print = old?.whole === whole ? old : { whole, withoutTimes: digest(withoutTimestamps(text)) };
    fingerprint.set(path, print);
    if (before && print !== old) {
      const owners = claims.map(({ manager }) => manager);
      changes.push({ path, onlyTimestamp: old?.withoutTimes === print.withoutTimes, owners });
    }
  }
  for (const path of before?.keys() ?? []) {
    if (!fingerprint.has(path)) changes.push({ path, onlyTimestamp: false, owners: [] });
  }
  return { fingerprint, changes };
}

function withoutTimestamps(text: string): string {
  return text.replace(TIMESTAMP, (match, seconds?: string) =>
    seconds === undefined || Math.abs(Number(seconds) - Date.now() / 1000) < NEAR_SECONDS ? "" : match,
  );
}

function claimsOn({ metadata }: KubeObject): FieldOwnership[] {
  return (metadata.managedFields ?? []).flatMap(({ manager, ...entry }) =>
    manager && "fieldsV1" in entry && isRecord(entry.fieldsV1) ? [{ manager, fields: entry.fieldsV1 }] : [],
  );
}

function* fieldsOf(
  value: unknown,
  path: string,
  claims: readonly FieldOwnership[],
  depth: number,
): Generator<{ path: string; value: unknown; claims: readonly FieldOwnership[] }> {
  if (BOOKKEEPING.has(path)) return;
  if (typeof value !== "object" || value === null || depth === MAX_DEPTH || path.length > MAX_PATH_LENGTH) {
    yield { path: truncate(path, MAX_PATH_LENGTH), value, claims };
  } else if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) {
      const inner = narrow(claims, (fields) => itemClaim(fields, item));
      yield* fieldsOf(item, `${path}[${index}]`, inner, depth + 1);
    }
  } else {
    for (const [name, field] of Object.entries(value)) {
      const step = /^[\w-]+$/.test(name) ? `${path && "."}${name}` : `[${JSON.stringify(name)}]`;
      const inner = narrow(claims, (fields) => fields[`f:${name}`]);
      yield* fieldsOf(field, path + step, inner, depth + 1);
    }
  }
}

/** A claim with no parts is on a value that is replaced whole, so it covers all that lies within. */
function narrow(
  claims: readonly FieldOwnership[],
  partOf: (fields: FieldOwnership["fields"]) => unknown,
): FieldOwnership[] {
  const parts = claims.flatMap(({ manager, fields }) => {
    const part = partOf(fields);
    return isRecord(part) ? [{ manager, fields: part }] : [];
  });
  return parts.length > 0 ? parts : claims.filter(({ fields }) => Object.keys(fields).length === 0);
}

/** An item of a set is claimed as `v:VALUE`, and one of a keyed list as `k:{"name":"web"}`. */
function itemClaim(fields: FieldOwnership["fields"], item: unknown): unknown {
  if (!isRecord(item)) return fields[`v:${JSON.stringify(item)}`];
  return keyedClaimsIn(fields).find(({ key }) => key.every(([name, value]) => item[name] === value))?.claim;
}

/** Parsed once for each list. Once for each item would take time by the square of its length. */
function keyedClaimsIn(fields: FieldOwnership["fields"]): KeyedOwnership[] {
  const claims =
    keyedClaims.get(fields) ??
    Object.entries(fields).flatMap(([name, claim]) =>
      name.startsWith("k:") ? { key: Object.entries(JSON.parse(name.slice(2))), claim } : [],
    );
  keyedClaims.set(fields, claims);
  return claims;
}
