import type { Notification } from "./incidents";

const MAX_FINDINGS = 50;

/**
 * The JSON body for each kind of receiver. A message quotes text from a cluster, so each keeps that from
 * becoming a link or a mention.
 */
export const FORMATS = {
  webhook: ({ status, type, object, findings }, lines, cluster) => ({
    status,
    type,
    cluster,
    object,
    text: lines.join("\n"),
    findings: findings
      .slice(0, MAX_FINDINGS)
      .map(({ object, state, reason, summary, message }) => ({ object, state, reason, summary, message })),
  }),
  slack: (_, lines) => ({
    text: lines.join("\n").replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;"),
    mrkdwn: false,
  }),
  // Workflows, which replace Teams' connectors, take a card. A TextRun is not read as Markdown.
  teams: (_, lines) => ({
    type: "message",
    attachments: [
      {
        contentType: "application/vnd.microsoft.card.adaptive",
        content: {
          type: "AdaptiveCard",
          version: "1.2",
          body: lines.map((text) => ({ type: "RichTextBlock", inlines: [{ type: "TextRun", text }] })),
        },
      },
    ],
  }),
  // Google Chat has no escape for `<users/all>`.
  gchat: (_, lines) => ({ text: lines.join("\n").replaceAll("<", "‹").replaceAll(">", "›") }),
} satisfies Record<string, (notification: Notification, lines: string[], cluster?: string) => object>;

export type Format = keyof typeof FORMATS;

export function bodyOf(notification: Notification, format: Format, cluster: string | undefined): string {
  const { title, detail } = notification;
  const lines = [cluster ? `[${cluster}] ${title}` : title, ...(detail ? [detail] : [])];
  return JSON.stringify(FORMATS[format](notification, lines, cluster));
}
