import type { SourceType } from "../../interfaces/source-type";
import { ResourceListener } from "./listener";
import { type ResourceSpec, readResource } from "./spec";

/** Emits an event when a Kubernetes object is added, updated or deleted. */
export const resourceSource: SourceType<ResourceSpec> = {
  name: "resource",
  payloadKeys: ["resource", "oldBody"],
  read: readResource,
  start: ([event], context) =>
    new ResourceListener(context, { ...event, afterStart: event.afterStart || context.isTakenOver }),
};
