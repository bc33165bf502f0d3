import { Cron } from "croner";
import { ParseError } from "../../../util/interpreter/errors";
import { messageOf } from "../../../util/text";

/** The first tick after a moment, both in epoch milliseconds. Infinity if there is none. */
export type Schedule = (after: number) => number;

const MAX_CRON_LENGTH = 512;
const NAMES = /jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat/gi;

/** Reads five-field cron, which may start with `CRON_TZ=zone`. */
export function parseCron(text: string, timezone = "UTC"): Schedule {
  if (text.length > MAX_CRON_LENGTH) throw new ParseError(`it is longer than ${MAX_CRON_LENGTH} characters`);
  const fields = text.trim().split(/\s+/);
  const ownZone = /^(?:CRON_)?TZ=(.+)/.exec(fields[0] ?? "")?.[1];
  if (ownZone) fields.shift();
  if (fields.length !== 5) throw new ParseError("expected five fields: minute, hour, day, month and weekday");
  const pattern = fields.join(" ").replaceAll("?", "*");
  // croner knows more than Argo does, such as L and #.
  const foreign = /[^\d\s*,/-]/.exec(pattern.replace(NAMES, ""));
  if (foreign) throw new ParseError(`${JSON.stringify(foreign[0])} has no meaning in a schedule`);

  const zone = parseTimezone(ownZone ?? timezone);
  try {
    // With no function to call, croner starts no timer. An offset spares it loading time zone data.
    const cron = new Cron(pattern, {
      sloppyRanges: true,
      ...(zone === "UTC" ? { utcOffset: 0 } : { timezone: zone }),
    });
    if (!cron.nextRun()) throw new Error("no such day ever comes");
    return (after) => cron.nextRun(new Date(after))?.getTime() ?? Number.POSITIVE_INFINITY;
  } catch (error) {
    throw new ParseError(messageOf(error).replace(/^CronPattern: /, ""));
  }
}

export function parseTimezone(name: string): string {
  if (name === "UTC" || name === "Local") return "UTC";
  try {
    return new Intl.DateTimeFormat("en", { timeZone: name }).resolvedOptions().timeZone;
  } catch {
    throw new ParseError("expected an IANA name, such as Europe/Paris");
  }
}

/** Gives what a clock in the zone shows, as `2026-07-18 14:00:00`, which sorts as text. */
export function wallClock(timeZone: string): (at: number) => string {
  if (timeZone === "UTC") return (at) => new Date(at).toISOString().slice(0, 19).replace("T", " ");
  // Swedish dates are written in that form.
  const format = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "medium" });
  return (at) => format.format(at);
}
