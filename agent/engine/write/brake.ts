import { exponentialMs } from "../../../shared/util/backoff";

/** This many repeats are not delayed, because a person may undo the same thing a few times. */
const FREE_WRITES = 5;
const FIRST_WAIT_MS = 2000;
const MAX_WAIT_MS = 300_000;
/** The count is reset if no repeat is needed for this long after the brake would allow one. */
const RESET_AFTER_MS = 60_000;

interface RepeatedWrite {
  intent: string;
  writes: number;
  allowedAt: number;
}

/** Rate-limits a write that has to be repeated because another controller keeps undoing it. */
export class Brake {
  readonly #repeats = new Map<string, RepeatedWrite>();
  readonly #now: () => number;
  #sweptAt = 0;

  constructor(now: () => number = () => performance.now()) {
    this.#now = now;
  }

  /** How long a write must wait. `intent` names the state that it writes, and a new intent never waits. */
  waitMs(key: string, intent: string): number {
    return Math.max(0, (this.#repeatOf(key, intent)?.allowedAt ?? 0) - this.#now());
  }

  record(key: string, intent: string): void {
    const writes = (this.#repeatOf(key, intent)?.writes ?? 0) + 1;
    const wait =
      writes < FREE_WRITES ? 0 : exponentialMs(writes - FREE_WRITES + 1, FIRST_WAIT_MS, MAX_WAIT_MS);
    this.#repeats.set(key, { intent, writes, allowedAt: this.#now() + wait });
    this.#sweep();
  }

  release(key: string): void {
    this.#repeats.delete(key);
  }

  #repeatOf(key: string, intent: string): RepeatedWrite | undefined {
    const repeat = this.#repeats.get(key);
    return repeat?.intent === intent && !this.#isOver(repeat) ? repeat : undefined;
  }

  #isOver(repeat: RepeatedWrite): boolean {
    return this.#now() > repeat.allowedAt + RESET_AFTER_MS;
  }

  #sweep(): void {
    if (this.#now() - this.#sweptAt < RESET_AFTER_MS) return;
    this.#sweptAt = this.#now();
    for (const [key, repeat] of this.#repeats) if (this.#isOver(repeat)) this.#repeats.delete(key);
  }
}
