import { randomUUID } from "node:crypto";
import * as v from "valibot";
import { ObjectRef } from "../../../kube/objects";

/** Held events are stored in this shape, so every release must go on reading it. */
export const TriggerEvent = v.object({
  context: v.object({
    id: v.string(),
    source: v.string(),
    specversion: v.string(),
    type: v.string(),
    datacontenttype: v.string(),
    subject: v.string(),
    time: v.string(),
  }),
  /** The payload as JSON text, which is compact, and which one Sensor cannot change for another. */
  data: v.string(),
  /** The object that a resource event is about. A transform leaves this as it is. */
  about: v.optional(v.object({ ...ObjectRef.entries, version: v.optional(v.string()) })),
  /** The `CAUSE_HEADER` of the request that a webhook event is about. */
  cause: v.optional(v.string()),
});
export type TriggerEvent = v.InferOutput<typeof TriggerEvent>;

/** Where an event came from, beyond what its payload says. */
export type EventOrigin = Pick<TriggerEvent, "about" | "cause">;

/** Marks each call of an `http` trigger, so that a webhook which it reaches can tell that a trigger caused it. */
export const CAUSE_HEADER = "undrift-cause";

/** By the name of the dependency. */
export type EventsByDependency = ReadonlyMap<string, TriggerEvent>;

export function createEvent(
  type: string,
  source: string,
  subject: string,
  data: string,
  now: number,
): TriggerEvent {
  const id = randomUUID().replaceAll("-", "");
  const context = {
    id,
    source,
    specversion: "1.0",
    type,
    datacontenttype: "application/json",
    subject,
    time: rfc3339(now),
  };
  return { context, data };
}

export function isAbout({ about }: TriggerEvent, ...coreKinds: string[]): boolean {
  return about?.apiVersion === "v1" && coreKinds.includes(about.kind);
}

/** In whole seconds, as Kubernetes writes times. */
export function rfc3339(at: number): string {
  return `${new Date(at).toISOString().slice(0, -".000Z".length)}Z`;
}
