import { createEvent, type EventOrigin } from "../../../shared/features/trigger/events/event";
import { evaluate } from "../../../shared/features/trigger/language/evaluate";
import type { EventSourceSpec, SourceEvent } from "../../../shared/features/trigger/spec/event-source";
import type { Condition } from "../../../shared/protocol/report";
import { EventFault } from "../../../shared/util/interpreter/errors";
import { Fuel } from "../../../shared/util/interpreter/fuel";
import { type JsonObject, serializeParsed } from "../../../shared/util/interpreter/json";
import { count } from "../../../shared/util/text";
import type { Engine } from "../../engine/engine";
import { AccountClient } from "../argo-objects/account-client";
import type { ArgoMeta } from "../argo-objects/argo-object";
import { RecentEvents } from "../argo-objects/recent-events";
import type { EventBus } from "../event-bus/event-bus";
import { Calendar } from "../../../shared/features/trigger/source-types/calendar/listener";
import type { ListenerStatus, SourceContext, SourceListener } from "../../../shared/features/trigger/interfaces/source-type";
import { ResourceWatch } from "../../../shared/features/trigger/source-types/resource/listener";
import type { WebhookPorts } from "./webhook-ports";
import { WebhookPort } from "./webhook-server";
import { type CreatedServices, WebhookService } from "./webhook-service";

export interface EventSourceServices {
  engine: Engine;
  bus: EventBus;
  ports: WebhookPorts;
  createdServices: CreatedServices;
  podIp: string | undefined;
}

export interface EventSourceState {
  listeners: (ListenerStatus & { events: string[] })[];
  serviceProblem: Condition | undefined;
  recent: readonly string[];
}

interface ListenerPlan {
  events: SourceEvent[];
  start(): SourceListener;
}

/** An EventSource at work, under one account. */
export class EventSourceRunner {
  readonly uid: string;
  readonly account: string;
  readonly #services: EventSourceServices;
  readonly #context: SourceContext;
  /** By what was written for them. */
  readonly #parts = new Map<string, SourceListener>();
  readonly #service: WebhookService;
  readonly #recent = new RecentEvents();

  constructor(services: EventSourceServices, source: ArgoMeta, account: string, changed: () => void) {
    const { engine, podIp, createdServices: madeServices } = services;
    this.uid = source.uid;
    this.account = account;
    this.#services = services;
    this.#context = {
      engine,
      source,
      changed,
      account: new AccountClient(engine, source, account),
      emit: (event, payload, origin) => this.#emit(event, payload, origin),
      note: (event, text) => {
        this.#recent.add(`${event} ${text}`);
        changed();
      },
    };
    this.#service = new WebhookService(this.#context, podIp, madeServices);
  }

  /** Starts and stops parts to match the spec, and says how they stand. */
  async sync(spec: EventSourceSpec, isInherited: boolean): Promise<EventSourceState> {
    const plans = new Map(
      this.#plan(spec, isInherited).map((plan) => [
        JSON.stringify(plan.events.map(({ type, name, written }) => [type, name, written])),
        plan,
      ]),
    );
    for (const [key, part] of this.#parts) {
      if (plans.has(key)) continue;
      part.stop();
      this.#parts.delete(key);
    }
    const parts = await Promise.all(
      [...plans].map(async ([key, { events, start }]) => {
        const part = this.#parts.get(key) ?? start();
        this.#parts.set(key, part);
        return { ...(await part.sync()), events: events.map(({ name }) => name) };
      }),
    );
    const ports = [...this.#parts.values()].flatMap((part): [number, number][] =>
      part instanceof WebhookPort && part.port ? [[part.declaredPort, part.port]] : [],
    );
    return {
      listeners: parts,
      serviceProblem: await this.#service.sync(spec.service, new Map(ports)),
      recent: this.#recent.lines,
    };
  }

  stop(): void {
    for (const part of this.#parts.values()) part.stop();
    this.#service.stop();
  }

  #plan({ events }: EventSourceSpec, isInherited: boolean): ListenerPlan[] {
    const context = this.#context;
    const webhooks = events.filter((event) => event.type === "webhook");
    return events.flatMap((event): ListenerPlan | [] => {
      if (event.type === "resource") {
        const afterStart = event.afterStart || isInherited;
        return { events: [event], start: () => new ResourceWatch(context, { ...event, afterStart }) };
      }
      if (event.type === "calendar") return { events: [event], start: () => new Calendar(context, event) };
      const onPort = webhooks.filter(({ port }) => port === event.port);
      return onPort[0] === event
        ? {
            events: onPort,
            start: () => new WebhookPort(context, this.#services.ports, event.port, onPort),
          }
        : [];
    });
  }

  async #emit(
    event: SourceEvent,
    payload: JsonObject | string,
    origin: EventOrigin | undefined,
  ): Promise<boolean> {
    const { source, note } = this.#context;
    let data: string;
    if (typeof payload === "string") data = payload;
    else {
      const whole =
        Object.keys(event.metadata).length > 0 ? { ...payload, metadata: event.metadata } : payload;
      const objection = objectionTo(whole, event);
      if (objection) {
        note(event.name, `dropped: ${objection}`);
        return true;
      }
      data = serializeParsed(whole);
    }
    const { receivers, needsRetry } = await this.#services.bus.publish(
      source.namespace,
      Object.assign(createEvent(event.type, source.name, event.name, data, Date.now()), origin),
    );
    note(
      event.name,
      receivers > 0 ? `sent to ${count(receivers, "Sensor")}` : "dropped: no running Sensor depends on it",
    );
    return !needsRetry;
  }
}

function objectionTo(payload: JsonObject, event: SourceEvent): string | undefined {
  if (event.type === "resource" || !event.expression) return undefined;
  try {
    return evaluate(event.expression, payload, new Fuel()) === true
      ? undefined
      : "filter.expression did not match";
  } catch (error) {
    if (!(error instanceof EventFault)) throw error;
    return `filter.expression failed: ${error.message}`;
  }
}
