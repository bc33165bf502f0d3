import type { SourceType } from "../../interfaces/source-type";
import { WebhookListener } from "./listener";
import { checkWebhookConflict, readWebhook, type WebhookSpec } from "./spec";

/** Emits an event for each HTTP request to an endpoint. */
export const webhookSource: SourceType<WebhookSpec> = {
  name: "webhook",
  senderRetries: true,
  read: readWebhook,
  checkConflict: checkWebhookConflict,
  start: (events, context) => new WebhookListener(context, events),
};
