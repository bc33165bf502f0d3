/** One typed event. */
export class Emitter<Arguments extends unknown[] = []> {
  readonly #listeners = new Set<(...args: Arguments) => void>();

  /** Returns the function that stops listening. */
  listen(listener: (...args: Arguments) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  emit(...args: Arguments): void {
    for (const listener of this.#listeners) listener(...args);
  }
}
