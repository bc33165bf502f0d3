import type { ReloadSettings } from "../../shared/features/reload/model/settings";
import { describeRef, type ObjectRef, refKey } from "../../shared/kube/objects";
import { messageOf } from "../../shared/util/text";
import type { ReconcileResult } from "../engine/controller";
import { explainUnwritten } from "../engine/write/write-result";
import { post } from "../notify/post";
import type { ReloadServices } from "./services";
import type { SourceChange } from "./sources/source-store";

const PAYLOAD = { contentType: "application/json", body: '{"webhook":"update successful"}' };

/** With `--webhook-url`, each change to a source in scope is posted there, whatever its annotations. */
export function setUpWebhookReconciler(
  url: URL,
  { engine, sources, namespaces, settings }: ReloadServices,
): void {
  const due = new Set<string>();

  const reconcile = async (object: ObjectRef): Promise<ReconcileResult> => {
    if (namespaces.excludes(object.namespace)) due.delete(refKey(object));
    if (!due.has(refKey(object))) return { findings: [] };
    const hold = engine.writer.holdFor({ target: object, cause: object });
    if (hold) {
      const { condition } = explainUnwritten({ outcome: "held", ...hold }, "call the webhook");
      return { findings: [{ object, ...condition }] };
    }

    due.delete(refKey(object));
    try {
      engine.log.info("called the webhook", {
        source: describeRef(object),
        status: await post({ ...PAYLOAD, url }),
      });
      return { findings: [] };
    } catch (error) {
      due.add(refKey(object));
      const message = `Undrift could not call --webhook-url for this change, and will try again: ${messageOf(error)}.`;
      return {
        findings: [{ object, state: "error", reason: "WebhookFailed", summary: "webhook failed", message }],
        retry: true,
      };
    }
  };

  const dependsOn = [...sources.views, ...namespaces.views];
  const controller = engine.controller({ name: "reload-webhook", feature: "reload", dependsOn, reconcile });
  sources.changed.listen((_, change) => {
    if (!isReportedChange(change, settings)) return;
    due.add(refKey(change.meta));
    controller.enqueue(change.meta);
  });
}

function isReportedChange(
  { meta, before, after, origin }: SourceChange,
  { onCreate, onDelete }: ReloadSettings,
): boolean {
  if (origin === "first-list" || !(after ?? before)?.selected) return false;
  if (before && after) return before.content !== after.content;
  return meta.kind !== "SecretProviderClass" && (after ? onCreate : onDelete);
}
