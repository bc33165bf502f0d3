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
  structured: boolean;
}

/** The environment, with each `--alert-*` flag of Reloader 2 in place of the variable of the same name. */
export function withAlertFlags(env: NodeJS.ProcessEnv, flags: Record<string, unknown>): NodeJS.ProcessEnv {
  const given = Object.entries(flags)
    .filter(([name, value]) => name.startsWith("alert-") && value)
    .map(([name, value]) => [name.toUpperCase().replaceAll("-", "_"), String(value)]);
  return {
    ...env,
    ...Object.fromEntries(given),
    ...(flags["alert-webhook-url"] ? { ALERT_ON_RELOAD: "true" } : {}),
  };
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
  const proxyVariable = ["ALERT_PROXY", "ALERT_WEBHOOK_PROXY"].find((name) => env[name]?.trim());
  return {
    url: urlIn("ALERT_WEBHOOK_URL"),
    proxy: proxyVariable ? urlIn(proxyVariable) : undefined,
    sink: env.ALERT_SINK?.trim().toLowerCase() ?? "",
    additionalInfo: env.ALERT_ADDITIONAL_INFO || undefined,
    structured: env.ALERT_STRUCTURED === "true",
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
  if (settings.structured) {
    return json({
      event: "reload",
      workloadKind: workload.kind,
      workloadName: workload.name,
      workloadNamespace: workload.namespace,
      resourceKind: source.kind,
      resourceName: source.name,
      resourceNamespace: workload.namespace,
      timestamp: new Date().toISOString().replace(/\.\d+/, ""),
      additional: additionalInfo,
    });
  }
  return { url, proxy, contentType: "text/plain", body: text.replaceAll("*", "") };
}
