import { rfc3339 } from "../../../shared/features/trigger/events/event";

const MAX_ENTRIES = 10;

/** A finding is updated for events at most this often, however many events come. */
export const REPORT_DELAY_MS = 100;

/** Lines on what happened to the latest events, newest first. No line holds any part of a payload. */
export class RecentEvents {
  readonly #entries: { at: number; text: string }[] = [];

  get lines(): string[] {
    return this.#entries.map(({ at, text }) => `${rfc3339(at)} ${text}`).reverse();
  }

  add(text: string): void {
    if (this.#entries.push({ at: Date.now(), text }) > MAX_ENTRIES) this.#entries.shift();
  }
}
