import { messageOf } from "../../shared/util/text";
import { FlagError, type FlagValues, flag } from "../engine/flags";
import { FORMATS, type Format } from "./formats";
import { parseHttpUrl } from "./post";

export const NOTIFY_FLAGS = {
  "notify-url": {
    ...flag.text("Where to post when a change stalls, a rollout halts or a trigger fails.", "", "URL"),
    env: "UNDRIFT_NOTIFY_URL",
  },
  "notify-format": flag.choice("What --notify-url expects.", Object.keys(FORMATS) as Format[], "webhook"),
  "notify-proxy": { ...flag.text("The proxy for --notify-url.", "", "URL"), env: "UNDRIFT_NOTIFY_PROXY" },
  "notify-cluster": flag.text("A name for this cluster, which begins each message.", "", "NAME"),
  "notify-after": flag.duration("How long a failure, or its end, must last before it is posted.", "30s"),
};

export interface NotifySettings {
  url: URL;
  proxy: URL | undefined;
  format: Format;
  cluster: string | undefined;
  afterMs: number;
}

/** Undefined unless notifications are on. The flags' own parser would quote a bad URL, which may hold a token. */
export function readNotifySettings(flags: FlagValues<typeof NOTIFY_FLAGS>): NotifySettings | undefined {
  const [url, proxy] = (["notify-url", "notify-proxy"] as const).map((name) => {
    const text = flags[name].trim();
    try {
      return text ? parseHttpUrl(text) : undefined;
    } catch (error) {
      throw new FlagError(`bad value for --${name} or ${NOTIFY_FLAGS[name].env}: ${messageOf(error)}`);
    }
  });
  const cluster = flags["notify-cluster"] || undefined;
  return url && { url, proxy, cluster, format: flags["notify-format"], afterMs: flags["notify-after"] };
}
