import type { TriggerEvent } from "../../../shared/features/trigger/firing/event";
import { qualifiedName } from "../../../shared/kube/objects";
import type { Condition } from "../../../shared/protocol/report";
import { Emitter } from "../../../shared/util/emitter";
import { MultiMap } from "../../../shared/util/multimap";
import { type Delivery, Retries } from "./delivery";

export interface Receiver {
  /** Resolves once `delivery` says what became of the event. It never rejects. */
  receive(event: TriggerEvent, delivery: Delivery): Promise<void>;
}

interface SourceName {
  namespace?: string;
  name: string;
}

/** What an EventSource tells the Sensors that depend on it. */
export interface SourceHealth {
  /** Why none of it runs. */
  refusal?: Condition;
  events: [name: string, health: { problem?: Condition; watchers: string[] }][];
}

/** Stands where Argo's EventBus does. Events never leave their namespace. */
export class Router {
  /** Gives the qualified name of the EventSource. */
  readonly healthChanged = new Emitter<[source: string]>();
  readonly #receivers = new MultiMap<Receiver>();
  readonly #health = new Map<string, SourceHealth>();
  readonly #retries = new Retries();

  /** Returns the function that ends the subscription. */
  subscribe(source: SourceName, event: string, receiver: Receiver): () => void {
    const key = `${qualifiedName(source)}/${event}`;
    this.#receivers.add(key, receiver);
    return () => this.#receivers.delete(key, receiver);
  }

  async deliver(namespace: string, event: TriggerEvent): Promise<{ receivers: number; needsRetry: boolean }> {
    const route = `${namespace}/${event.context.source}/${event.context.subject}`;
    const receivers = [...this.#receivers.get(route)];
    const delivery = this.#retries.begin(route, event, performance.now());
    await Promise.all(receivers.map((receiver) => receiver.receive(event, delivery)));
    this.#retries.end(route, event, delivery, performance.now());
    return { receivers: receivers.length, needsRetry: delivery.needsRetry };
  }

  healthOf(source: SourceName): SourceHealth | undefined {
    return this.#health.get(qualifiedName(source));
  }

  report(source: SourceName, health: SourceHealth | undefined): void {
    const key = qualifiedName(source);
    if (JSON.stringify(health) === JSON.stringify(this.#health.get(key))) return;
    if (health) this.#health.set(key, health);
    else this.#health.delete(key);
    this.healthChanged.emit(key);
  }
}
