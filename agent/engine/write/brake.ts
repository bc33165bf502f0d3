import { exponentialMs } from "../../../shared/util/backoff";

/** A person may well undo the same thing a few times. A controller does it at once, every time. */
const FREE_WRITES = 5;
const FIRST_WAIT_MS = 2000;
const MAX_WAIT_MS = 300_000;
/** A write that stands for this long after the brake would allow another has won. */
const RESET_AFTER_MS = 60_000;

interface RepeatedWrite {
  intent: string;
  writes: number;
  allowedAt: number;
}

/** Slows a write that we keep having to repeat, because another controller keeps changing it back. */
export class Brake {
  readonly #streaks = new Map<string, RepeatedWrite>();
  readonly #now: () => number;
  #sweptAt = 0;

  constructor(now: () => number = () => performance.now()) {
    this.#now = now;
  }

  /** How long a write must wait. `intent` names the state that it brings about, so a new one never waits. */
  waitMs(key: string, intent: string): number {
    return Math.max(0, (this.#streak(key, intent)?.allowedAt ?? 0) - this.#now());
  }

  record(key: string, intent: string): void {
    const writes = (this.#streak(key, intent)?.writes ?? 0) + 1;
    const wait =
      writes < FREE_WRITES ? 0 : exponentialMs(writes - FREE_WRITES + 1, FIRST_WAIT_MS, MAX_WAIT_MS);
    this.#streaks.set(key, { intent, writes, allowedAt: this.#now() + wait });
    this.#sweep();
  }

  release(key: string): void {
    this.#streaks.delete(key);
  }

  #streak(key: string, intent: string): RepeatedWrite | undefined {
    const streak = this.#streaks.get(key);
    return streak?.intent === intent && !this.#isOver(streak) ? streak : undefined;
  }

  #isOver(streak: RepeatedWrite): boolean {
    return this.#now() > streak.allowedAt + RESET_AFTER_MS;
  }

  #sweep(): void {
    if (this.#now() - this.#sweptAt < RESET_AFTER_MS) return;
    this.#sweptAt = this.#now();
    for (const [key, streak] of this.#streaks) if (this.#isOver(streak)) this.#streaks.delete(key);
  }
}
