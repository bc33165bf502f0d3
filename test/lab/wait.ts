import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../shared/util/text";

const POLL_MS = 100;

/** Thrown from a check to end `eventually` at once, because waiting longer cannot help. */
export class Hopeless extends Error {}

/**
 * Repeats a check until it passes, and returns its result. A check fails by throwing, or by returning
 * `false` or `null`. `undefined` passes, since a block of assertions returns it, so `array.find(...)` and
 * `a?.b` alone are not checks: use `until` for those.
 */
export async function eventually(check, { timeout = 30_000 } = {}) {
  const deadline = Date.now() + timeout;
  for (;;) {
    try {
      return await runCheck(check);
    } catch (error) {
      if (error instanceof Hopeless) throw error;
      if (Date.now() > deadline) {
        throw new Error(`Still failing after ${timeout / 1000} s: ${messageOf(error)}`, { cause: error });
      }
    }
    await sleep(POLL_MS);
  }
}

/** Repeats `read` until it returns something truthy, and returns that. */
export function until(read, options?: { timeout?: number }) {
  return eventually(async () => {
    const value = await read();
    if (!value) throw new Error(`${read} gave ${value}`);
    return value;
  }, options);
}

/** Repeats a check for a while, and fails as soon as it does. This is how to show that nothing happens. */
export async function consistently(check, { during = 3000 } = {}) {
  const end = Date.now() + during;
  while (Date.now() < end) {
    await runCheck(check);
    await sleep(POLL_MS);
  }
  await runCheck(check);
}

async function runCheck(check) {
  const result = await check();
  if (result === false || result === null) throw new Error(`${check} gave ${result}`);
  return result;
}
