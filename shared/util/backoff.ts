/** The wait before a retry: it doubles with each failure, and is jittered so that clients spread out. */
export function backoffMs(failures: number, firstMs: number, longestMs: number): number {
  const ceiling = Math.min(longestMs, firstMs * 2 ** Math.max(0, failures - 1));
  return ceiling * (0.5 + Math.random() / 2);
}
