import { createHash, timingSafeEqual } from "node:crypto";

/** Compares in constant time, so that the time of an answer tells a caller nothing about the secret. */
export function isSameSecret(given: string | undefined, expected: string): boolean {
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  return timingSafeEqual(digest(given ?? ""), digest(expected));
}
