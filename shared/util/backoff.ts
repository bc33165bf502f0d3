/** A wait that is `firstMs` on the first attempt and doubles with each further one, up to `maxMs`. */
export function exponentialMs(attempt: number, firstMs: number, maxMs: number): number {
  return Math.min(maxMs, firstMs * 2 ** Math.max(0, attempt - 1));
}

/** The wait before a retry. It is jittered, so that clients that failed together do not retry together. */
export function backoffMs(failures: number, firstMs: number, maxMs: number): number {
  return exponentialMs(failures, firstMs, maxMs) * (0.5 + Math.random() / 2);
}
