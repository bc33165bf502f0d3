/** Once work has run for this long in one turn of the event loop, the rest waits for the next. */
const SLICE_MS = 5;

const waiting: (() => void)[] = [];
let sliceStartedAt: number | undefined;

/**
 * Resolves when the caller may use the main thread, in the order of the calls. An answer or a large write needs many
 * turns of the event loop, so a namespace whose objects are costly to plan must not make each turn long.
 */
export function nextTimeSlice(): Promise<void> {
  return new Promise((resolve) => {
    waiting.push(resolve);
    setImmediate(resumeFirst);
  });
}

function resumeFirst(): void {
  if (sliceStartedAt === undefined) {
    sliceStartedAt = performance.now();
    setImmediate(() => {
      sliceStartedAt = undefined;
    });
  }
  if (performance.now() - sliceStartedAt < SLICE_MS) waiting.shift()?.();
  else setImmediate(resumeFirst);
}
