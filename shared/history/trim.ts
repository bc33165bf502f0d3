import { entryOf } from "../util/maps";
import { type Change, type HistoryEntry, lastTimeOf } from "./changes";

export interface Overflow {
  entries: Set<HistoryEntry>;
  /** By namespace, the time of the newest of those entries. */
  dropped: Record<string, string>;
}

interface Share {
  namespace: string;
  bytes: number;
  /** By feature. The entries are newest first. */
  features: Map<string, { bytes: number; entries: { entry: HistoryEntry; bytes: number }[] }>;
}

/**
 * Chooses the entries that must go for the rest to fit. Each is the oldest of the feature that takes most room, in
 * the namespace that takes most room. So a busy namespace pushes out no other, and firings push out no restart.
 */
export function overflowOf(changes: readonly Change[], maxBytes: number): Overflow {
  const shares = [...sharesOf(changes).values()];
  const overflow: Overflow = { entries: new Set(), dropped: {} };
  let total = shares.reduce((sum, { bytes }) => sum + bytes, 0);
  while (total > maxBytes) {
    const share = largest(shares);
    const feature = share && largest(share.features.values());
    const oldest = feature?.entries.pop();
    if (!share || !feature || !oldest) break;
    feature.bytes -= oldest.bytes;
    share.bytes -= oldest.bytes;
    total -= oldest.bytes;
    overflow.entries.add(oldest.entry);
    noteDropped(overflow.dropped, share.namespace, lastTimeOf(oldest.entry));
  }
  return overflow;
}

/** Notes that a namespace has lost its entries up to a time. */
export function noteDropped(dropped: Record<string, string>, namespace: string, at: string): void {
  if (!Object.hasOwn(dropped, namespace) || at > (dropped[namespace] ?? "")) dropped[namespace] = at;
}

function sharesOf(changes: readonly Change[]): Map<string, Share> {
  const sized = changes.flatMap(({ entries, ...cause }) => {
    const bytesOfCause = Math.ceil(JSON.stringify({ ...cause, entries: [] }).length / entries.length);
    return entries.map((entry) => ({ entry, bytes: JSON.stringify(entry).length + bytesOfCause + 2 }));
  });
  const shares = new Map<string, Share>();
  for (const one of sized.sort((a, b) => Date.parse(b.entry.at) - Date.parse(a.entry.at))) {
    const { object, feature } = one.entry;
    const namespace = object.namespace ?? (object.kind === "Namespace" ? object.name : "");
    const share = entryOf(shares, namespace, () => ({ namespace, bytes: 0, features: new Map() }));
    const ofFeature = entryOf(share.features, feature, () => ({ bytes: 0, entries: [] }));
    ofFeature.entries.push(one);
    ofFeature.bytes += one.bytes;
    share.bytes += one.bytes;
  }
  return shares;
}

function largest<Sized extends { bytes: number }>(all: Iterable<Sized>): Sized | undefined {
  let found: Sized | undefined;
  for (const one of all) if (!found || one.bytes > found.bytes) found = one;
  return found;
}
