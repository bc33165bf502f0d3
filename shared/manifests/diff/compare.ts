import { REFLECTS } from "../../features/reflect/annotations";
import { extendPath, isZero, itemName } from "../../kube/field-path";
import type { KubeObject } from "../../kube/objects";
import { parseQuantity } from "../../kube/quantity";
import { parseDuration } from "../../util/duration";
import type { Path } from "../../util/values";
import { isRecord, valueAt } from "../../util/values";
import { familyOf } from "../parse/families";
import { isUnknown } from "../parse/manifest";
import { appliedParts, isScaledByOthers, LAST_APPLIED } from "./applied";
import { conceal } from "./conceal";

/** A field in which a manifest differs from the live object. */
export interface FieldDifference {
  /** Where it is in the manifest, or would be. */
  path: Path;
  /** `spec.template.spec.containers[app].image` */
  field: string;
  /** `added` is in the manifest alone. `removed` was applied once, and is no longer in the manifest. */
  change: "changed" | "added" | "removed";
  /** Never given for a Secret. In other kinds, what may be secret is concealed. */
  live?: unknown;
}

type Value = Record<string, unknown>;
type Place = Pick<FieldDifference, "path" | "field">;

export const DATA_FIELDS: readonly unknown[] = ["data", "binaryData", "stringData"];
const UNCOMPARED = ["apiVersion", "kind", "status", "sops", "metadata"];
/** A manifest that was exported from a cluster has these. The first repeats the whole object. */
const BOOKKEEPING = [
  LAST_APPLIED,
  "deployment.kubernetes.io/revision",
  "deprecated.daemonset.template.generation",
];
/** Each asks a controller to fill in `caBundle`, for which a manifest holds a placeholder. */
const CA_INJECTION = /^cert-manager\.io\/inject-|\/inject-cabundle$/;
/** Here an empty text is a value, and no text means the same as another. */
const FREE_TEXT: readonly unknown[] = [
  ...DATA_FIELDS,
  "labels",
  "annotations",
  "nodeSelector",
  "matchLabels",
];
const QUANTITY_HOLDERS =
  /^(?:limits|requests|hard|capacity|overhead|max|min|default|defaultRequest|maxLimitRequestRatio|minAllowed|maxAllowed|podFixed)$/;
const QUANTITIES = /^(?:sizeLimit|divisor|storage|averageValue)$/;
const DURATIONS = /interval|timeout|duration|period|before/i;
/** Here zero, or an empty list, asks for the default. */
const DEFAULTED =
  /^(?:nodePort|targetPort|policyTypes|(?:timeout|period)Seconds|(?:success|failure)Threshold)$/;
/** Admission and controllers add to these lists. */
const OPEN_LISTS: readonly unknown[] = ["tolerations", "imagePullSecrets", "secrets", "finalizers"];

/**
 * What applying a manifest would change. Defaults, fields that others have added, other spellings of one value
 * and values that are not known yet are no difference. `isWhole` is false if overlays may add to the manifest.
 */
export function compareWithLive(written: Value, live: KubeObject, isWhole = true): FieldDifference[] {
  const wanted = comparedPart(written, live);
  const top: Place = { path: [], field: "" };
  const isInjected = Object.keys(live.metadata.annotations ?? {}).some((key) => CA_INJECTION.test(key));
  const found = [...differences(wanted, asWritten(live, written), top)].filter(
    ({ path }) => !(isInjected && path.at(-1) === "caBundle"),
  );
  const removed = isWhole ? removals(withoutStringData(wanted), lastApplied(wanted, live), live, top) : [];
  return [...found, ...removed].map(({ live: value, ...difference }) =>
    written.kind === "Secret" || value === undefined
      ? difference
      : { ...difference, live: conceal(value, written, difference.path) },
  );
}

/** The manifest without what says nothing of the object's content, or is another controller's to set. */
export function comparedPart(written: Value, live?: KubeObject): Value {
  const { labels, annotations } = isRecord(written.metadata) ? written.metadata : ({} as Value);
  // A mirror's manifest holds placeholders at most.
  const left = valueAt(annotations, [REFLECTS]) === undefined ? UNCOMPARED : [...UNCOMPARED, ...DATA_FIELDS];
  const metadata = {
    labels,
    annotations: isRecord(annotations) ? without(annotations, BOOKKEEPING) : annotations,
  };
  const part = { metadata, ...without(written, left) } as Value;
  if (isRecord(part.spec) && live && isScaledByOthers(live)) part.spec = without(part.spec, ["replicas"]);
  // Of a key in both, the server takes the one in `stringData`.
  if (isRecord(part.data) && isRecord(part.stringData))
    part.data = without(part.data, Object.keys(part.stringData));
  // Base64 may be folded over lines.
  const encoded = written.kind === "Secret" ? "data" : "binaryData";
  if (isRecord(part[encoded])) {
    const entries = Object.entries(part[encoded]);
    part[encoded] = Object.fromEntries(
      entries.map(([key, value]) => [key, typeof value === "string" ? value.replace(/[\r\n]/g, "") : value]),
    );
  }
  return part;
}

function without(record: Value, keys: readonly unknown[]): Value {
  return Object.fromEntries(Object.entries(record).filter(([key]) => !keys.includes(key)));
}

/** The server keeps a Secret's `stringData` in its `data`. */
function asWritten(live: KubeObject, written: Value): Value {
  if (written.kind !== "Secret" || !isRecord(live.data)) return live;
  const decoded = Object.entries(live.data).map(([key, value]) => [
    key,
    Buffer.from(String(value), "base64").toString(),
  ]);
  return { ...live, stringData: Object.fromEntries(decoded) };
}

function withoutStringData({ stringData, ...rest }: Value): Value {
  return isRecord(stringData)
    ? { ...rest, data: { ...(isRecord(rest.data) && rest.data), ...stringData } }
    : rest;
}

function* differences(written: unknown, live: unknown, place: Place): Iterable<FieldDifference> {
  if (written === undefined || written === null || isUnknown(written)) return;
  if (isRecord(written) && (isRecord(live) || live === undefined || live === null)) {
    for (const [key, value] of Object.entries(written)) {
      if (!isUnknown(key)) yield* differences(value, ownValue(live, key), within(place, key));
    }
  } else if (live === undefined || live === null) {
    // Go leaves out what is empty or false.
    if (!isZero(written) || isFreeText(place.path)) yield { ...place, change: "added" };
  } else if (Array.isArray(written) && Array.isArray(live)) {
    yield* listDifferences(written, live, place);
  } else if (!meansTheSame(written, live, place.path)) {
    yield { ...place, change: "changed", live };
  }
}

function* listDifferences(written: unknown[], live: unknown[], place: Place): Iterable<FieldDifference> {
  const list = String(place.path.at(-1));
  const at = (index: number, name: string | number = index): Place => ({
    path: [...place.path, index],
    field: `${place.field}[${name}]`,
  });
  const names = written.map((item) => itemName(list, item));
  if (!names.includes(undefined) && new Set(names).size === names.length) {
    const byName = new Map(live.map((item) => [itemName(list, item), item]));
    for (const [index, name] of names.entries()) {
      if (isUnknown(name)) continue;
      if (byName.has(name)) yield* differences(written[index], byName.get(name), at(index, name));
      else yield { ...at(index, name), change: "added" };
    }
  } else if (OPEN_LISTS.includes(list)) {
    for (const [index, item] of written.entries()) {
      const isMet = live.some((other) => [...differences(item, other, at(index))].length === 0);
      if (!isMet) yield { ...at(index), change: "added" };
    }
  } else if (written.length === live.length) {
    for (const [index, item] of written.entries()) yield* differences(item, live[index], at(index));
  } else if (!written.some(isUnknown)) {
    yield { ...place, change: "changed", live };
  }
}

function meansTheSame(written: unknown, live: unknown, path: Path): boolean {
  if (typeof written === "object" || typeof live === "object") return false;
  const [one, other] = [String(written), String(live)];
  const [holder, name] = [String(path.at(-2)), String(path.at(-1))];
  if (one === other) return true;
  if (isFreeText(path)) return false;
  // An empty text asks for the default.
  if (one === "" && name !== "value" && typeof path.at(-1) === "string") return true;
  if (written === 0 && DEFAULTED.test(name)) return true;
  // Kubernetes reads 0644 as octal.
  if (/mode$/i.test(name) && typeof written === "number") return Number.parseInt(one, 8) === live;
  const isQuantity =
    QUANTITY_HOLDERS.test(holder) || QUANTITIES.test(name) || (holder === "target" && name === "value");
  const parse = isQuantity ? parseQuantity : DURATIONS.test(name) ? parseDuration : undefined;
  return parse?.(one) !== undefined && parse(one) === parse(other);
}

function isFreeText(path: Path): boolean {
  return FREE_TEXT.includes(path.at(-2));
}

/** Of several clients that have applied the object, the manifest's is the one that shares most with it. */
function lastApplied(wanted: Value, live: KubeObject): unknown {
  const parts = appliedParts(live).filter(isRecord);
  const scored = parts
    .map((part) => withoutStringData(comparedPart(part, live)))
    .map((part) => ({ part, shared: sharedFields(withoutStringData(wanted), part) }));
  const [best] = scored.sort((a, b) => b.shared - a.shared);
  return best && best.shared > 0 ? best.part : undefined;
}

function sharedFields(one: unknown, other: unknown): number {
  if (one === undefined || other === undefined) return 0;
  if (!isRecord(one)) return 1;
  return Object.entries(one).reduce(
    (sum, [key, value]) => sum + sharedFields(value, ownValue(other, key)),
    0,
  );
}

function* removals(
  written: unknown,
  applied: unknown,
  live: unknown,
  place: Place,
): Iterable<FieldDifference> {
  if (live === undefined || isUnknown(written)) return;
  const name = String(place.path.at(-1));
  if (isEmptied(name, written, applied) && !isZero(live)) {
    yield { ...place, change: "changed", live };
  } else if (Array.isArray(applied) && Array.isArray(written) && Array.isArray(live)) {
    const names = written.map((item) => itemName(name, item));
    if (names.some((one) => one === undefined || isUnknown(one))) return;
    // One port number may be there for TCP and for UDP.
    if (new Set(names).size < names.length) return;
    for (const item of applied) {
      const id = itemName(name, item);
      const now = live.find((other) => itemName(name, other) === id);
      if (id === undefined || now === undefined) continue;
      const index = names.indexOf(id);
      const at = {
        path: [...place.path, index < 0 ? written.length : index],
        field: `${place.field}[${id}]`,
      };
      if (index < 0) yield { ...at, change: "removed", live: now };
      else yield* removals(written[index], item, now, at);
    }
  } else if (isRecord(applied) && !Object.keys(isRecord(written) ? written : {}).some(isUnknown)) {
    for (const [key, value] of Object.entries(applied)) {
      // Flux, Argo CD and Helm apply labels and annotations of their own with the manifest's.
      if ((name === "labels" || name === "annotations") && !familyOf(key)) continue;
      const [kept, now, at] = [ownValue(written, key), ownValue(live, key), within(place, key)];
      if (kept !== undefined || isRecord(value)) yield* removals(kept, value, now, at);
      else if (value !== undefined && now !== undefined && !isZero(now))
        yield { ...at, change: "removed", live: now };
    }
  }
}

/** An empty list may be another's to fill, unless its items were applied. `null` is a list that was applied whole. */
function isEmptied(list: string, written: unknown, applied: unknown): boolean {
  const hadItems = Array.isArray(applied) ? applied.some((item) => !itemName(list, item)) : applied === null;
  return hadItems && Array.isArray(written) && written.length === 0 && !DEFAULTED.test(list);
}

function ownValue(record: unknown, key: string): unknown {
  return isRecord(record) && Object.hasOwn(record, key) ? record[key] : undefined;
}

function within({ path, field }: Place, key: string): Place {
  return { path: [...path, key], field: extendPath(field, key) };
}
