import { ApiError } from "../../../shared/kube/errors";
import { isSameObject, type ObjectRef, refKey } from "../../../shared/kube/objects";
import type { Meta } from "../../engine/watch/meta";
import type { Watches } from "../../engine/watch/watches";
import { NAMESPACE } from "../../engine/write/control";

const WINDOW_MS = 300_000;
const MAX_PER_OBJECT = 4;
const MAX_PER_NAMESPACE = 200;
/** How long a refusal counts as a sign that the namespace is being deleted. */
const REFUSAL_MS = 30_000;

/** Limits the Events on problems, for each object and for each namespace. */
export class EventLimits {
  readonly #watches: Pick<Watches, "metaOf">;
  /** How many Events each object and each namespace has had within the window. */
  readonly #counts = new Map<string, number>();
  /** The namespaces that have just gone or refused an Event, each with the UID that it had, if that was known. */
  readonly #refused = new Map<string | undefined, string | undefined>();

  constructor(watches: Pick<Watches, "metaOf" | "objectChanged">) {
    this.#watches = watches;
    // The Events that say that problems have ended may fall due only after their namespace has gone.
    watches.objectChanged.listen((before, after) => {
      if (before && !after && isSameObject(before, { ...NAMESPACE, name: before.name }))
        this.#close(before.name, before.uid);
    });
  }

  hasRoom(object: ObjectRef): boolean {
    const countOf = (key: string): number => this.#counts.get(key) ?? 0;
    return countOf(refKey(object)) < MAX_PER_OBJECT && countOf(object.namespace ?? "") < MAX_PER_NAMESPACE;
  }

  count(object: ObjectRef): void {
    // The timer must not hold `this`, which would keep the caches of a stopped agent in memory.
    const counts = this.#counts;
    const add = (amount: number): void => {
      for (const key of [refKey(object), object.namespace ?? ""]) {
        const total = (counts.get(key) ?? 0) + amount;
        if (total > 0) counts.set(key, total);
        else counts.delete(key);
      }
    };
    add(1);
    setTimeout(() => add(-1), WINDOW_MS).unref();
  }

  /** Whether the object's namespace is being deleted or is gone, so that it would refuse an Event. */
  isClosed(object: ObjectRef): boolean {
    const namespace = this.#namespaceOf(object);
    const hasRefused = this.#refused.has(object.namespace);
    const isNew = namespace !== undefined && namespace.uid !== this.#refused.get(object.namespace);
    return Boolean(namespace?.deleting) || (hasRefused && !isNew);
  }

  /** The watch of Namespaces may be late, or forbidden, so a refusal counts too. */
  noteFailure(object: ObjectRef, error: unknown): void {
    if (
      !(error instanceof ApiError && (error.status === 404 || error.causes.includes("NamespaceTerminating")))
    )
      return;
    this.#close(object.namespace, this.#namespaceOf(object)?.uid);
  }

  #close(namespace: string | undefined, uid: string | undefined): void {
    this.#refused.set(namespace, uid);
    setTimeout(() => this.#refused.delete(namespace), REFUSAL_MS).unref();
  }

  #namespaceOf({ namespace = "" }: ObjectRef): Meta | undefined {
    return this.#watches.metaOf({ ...NAMESPACE, name: namespace });
  }
}
