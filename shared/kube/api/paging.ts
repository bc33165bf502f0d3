export const MIN_PAGE_SIZE = 500;
const MAX_PAGE_SIZE = 5000;
const PAGE_BYTES = 8 * 2 ** 20;

/**
 * For each page etcd counts all the keys that remain, so small pages make a long list quadratic. The
 * server holds a whole page in memory, so pages grow only while their objects are small, and in steps.
 */
export function nextPageSize(size: number, bytes: number): number {
  const fitting = Math.floor((size * PAGE_BYTES) / Math.max(bytes, 1));
  return Math.max(MIN_PAGE_SIZE, Math.min(fitting, 2 * size, MAX_PAGE_SIZE));
}
