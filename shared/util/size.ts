const BYTES_PER_VALUE = 8;
const BYTES_PER_HEADER = 24;
const BYTES_PER_MAP_ENTRY = 40;

/**
 * About how many bytes of heap some data holds. An object that is reached twice counts once. Instances of classes
 * are taken for shared, and count nothing.
 */
export function estimateBytes(value: unknown, seen = new Set<object>()): number {
  if (typeof value === "string") return BYTES_PER_HEADER + value.length;
  if (typeof value !== "object" || value === null || seen.has(value)) return 0;
  seen.add(value);
  let bytes = BYTES_PER_HEADER;
  if (value instanceof Map || value instanceof Set) {
    for (const [key, item] of value.entries())
      bytes +=
        BYTES_PER_MAP_ENTRY + estimateBytes(key, seen) + (item === key ? 0 : estimateBytes(item, seen));
  } else if (Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype) {
    for (const item of Object.values(value)) bytes += BYTES_PER_VALUE + estimateBytes(item, seen);
  }
  return bytes;
}
