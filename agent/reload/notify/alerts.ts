import type { LocalSourceRef } from "../../../shared/features/reload/references";
import type { ObjectRef } from "../../../shared/kube/objects";
import { messageOf } from "../../../shared/util/text";
import { FlagError } from "../../engine/flags";
import { type HttpPost, parseHttpUrl } from "../../notify/post";

export interface AlertSettings {
  url: URL;
  proxy: URL | undefined;
  sink: string;
  additionalInfo: string | undefined;
}

/** Undefined unless alerts are on. */
export function readAlertSettings(env: NodeJS.ProcessEnv): AlertSettings | undefined {
  if (env.ALERT_ON_RELOAD !== "true") return undefined;
  const urlIn = (name: string): URL => {
    try {
      return parseHttpUrl(env[name]?.trim() ?? "");
    } catch (error) {
      throw new FlagError(`bad value in ${name}: ${messageOf(error)}`);
    }
  };
  return {
    url: urlIn("ALERT_WEBHOOK_URL"),
    proxy: env.ALERT_WEBHOOK_PROXY?.trim() ? urlIn("ALERT_WEBHOOK_PROXY") : undefined,
    sink: env.ALERT_SINK?.trim().toLowerCase() ?? "",
    additionalInfo: env.ALERT_ADDITIONAL_INFO || undefined,
  };
}

/** The text and the body are Reloader's, because people filter on them. */
export function alertFor(source: LocalSourceRef, workload: ObjectRef, settings: AlertSettings): HttpPost {
  const { url, proxy, sink, additionalInfo } = settings;
  const where = `in namespace *${workload.namespace}*`;
  const detected = `Reloader detected changes in *${source.name}* of type *${source.kind.toUpperCase()}* ${where}.`;
  const reloaded = `Hence reloaded *${workload.name}* of type *${workload.kind}* ${where}`;
  const text = `${additionalInfo ? `${additionalInfo} : ` : ""}${detected} ${reloaded}`;

  const json = (body: object): HttpPost => ({
    url,
    proxy,
    contentType: "application/json",
    body: JSON.stringify(body),
  });
  if (sink === "slack") return json({ attachments: [{ color: "good", author_name: "Reloader", text }] });
  if (sink === "teams" || sink === "gchat") return json({ text });
  return { url, proxy, contentType: "text/plain", body: text.replaceAll("*", "") };
}
