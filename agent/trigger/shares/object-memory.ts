import type { HeldText, ObjectTexts } from "../../../shared/features/trigger/interfaces/object-watch";
import { FairPool } from "./fair-pool";

/** Keeps the objects that `resource` events watch. Nothing is shared between namespaces, so none learns of another's. */
export class ObjectMemory {
  readonly #pool: FairPool;
  readonly #objects: FairPool;
  readonly #texts = new Map<string, { json: string; holders: number }>();

  constructor(bytes: number, objects: number) {
    this.#objects = new FairPool(objects);
    this.#pool = new FairPool(bytes);
  }

  of(namespace: string): ObjectTexts {
    return {
      get: (key) => this.#texts.get(`${namespace} ${key}`)?.json,
      hold: (key, json) => this.#hold(namespace, `${namespace} ${key}`, json),
      count: (objects) => this.#objects.take(namespace, objects),
      room: () => Math.max(0, this.#pool.roomFor(namespace)),
    };
  }

  #hold(namespace: string, key: string, json: string): HeldText | undefined {
    if (!this.#texts.has(key) && !this.#pool.take(namespace, json.length)) return undefined;
    const entry = this.#texts.get(key) ?? { json, holders: 0 };
    this.#texts.set(key, entry);
    const held: HeldText = {
      json: entry.json,
      holdAgain: () => {
        entry.holders++;
        return held;
      },
      release: () => {
        if (--entry.holders > 0) return;
        this.#texts.delete(key);
        this.#pool.giveBack(namespace, entry.json.length);
      },
    };
    return held.holdAgain();
  }
}
