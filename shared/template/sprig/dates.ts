import { parseDuration } from "../../util/duration";
import type { WorkBudget } from "../../util/interpreter/budget";
import { EvaluationError } from "../../util/interpreter/errors";
import { isNumeric, type JsonObject } from "../../util/interpreter/json";
import { asInteger, asString, type FunctionTable, fixed, metered, orElse } from "../runtime/arguments";
import { formatValue, type TemplateValue } from "../runtime/format";
import { type Struct, structOf, structValue } from "../runtime/struct";
import { fromInt64 } from "./numbers";
import { clockOf, formatTime, parseOffset, parseTime, SECOND, type Time, timeAt } from "./time-layout";

const HTML_DATE = "2006-01-02";
const MAX_LAYOUT_LENGTH = 1024;
const STEPS_PER_TIME = 50;
const STEPS_PER_ZONE = 2000;
/** A locale has abbreviations only for the zones that are common where it is spoken. */
const LOCALES = ["en-US", "en-GB", "en-IN", "en-AU", "ja-JP"];
const ROUNDED_UNITS = Object.entries({ y: 31_536_000, mo: 2_592_000, d: 86_400, h: 3600, m: 60, s: 1 });

/** The local zone is UTC, as in Argo's pods. */
export const DATE_FUNCTIONS: FunctionTable = {
  ago: fixed((date) => formatSeconds(Math.round(secondsSince(timeOrNow(date))))),
  date: metered((budget, layout, date) => formatIn(budget, layout, date, "UTC")),
  dateInZone: metered(formatIn),
  dateModify: metered((budget, change, date) =>
    add(budget, asTime(date), parseDuration(asString(change)) ?? 0),
  ),
  duration: fixed((seconds) => formatSeconds(/^[+-]?\d+$/.test(formatValue(seconds)) ? Number(seconds) : 0)),
  durationRound: fixed(roundDuration),
  htmlDate: metered((budget, date) => formatIn(budget, HTML_DATE, date, "UTC")),
  htmlDateInZone: metered((budget, date, zone) => formatIn(budget, HTML_DATE, date, zone)),
  mustDateModify: metered((budget, change, date) => {
    const ms = parseDuration(asString(change));
    if (ms === undefined) throw new EvaluationError("expected a duration such as -1h30m");
    return add(budget, asTime(date), ms);
  }),
  mustToDate: metered((budget, layout, text) =>
    timeValue(budget, parseTime(asLayout(budget, layout), asString(text))),
  ),
  now: metered((budget) => timeValue(budget, now())),
  toDate: metered((budget, layout, text) => {
    const args = [asLayout(budget, layout), asString(text)] as const;
    return timeValue(
      budget,
      orElse(() => parseTime(...args), timeAt({ year: 1 }, 0, "UTC")),
    );
  }),
  unixEpoch: fixed((date) => String(asTime(date).nanoseconds / SECOND)),

  ".AddDate": metered((budget, date, years, months, days) => {
    const time = asTime(date);
    const clock = clockOf(time);
    clock.year += asInteger(years);
    clock.month += asInteger(months);
    clock.day += asInteger(days);
    return timeValue(budget, timeAt(clock, time.offsetSeconds, time.zone));
  }),
  ".After": fixed((a, b) => asTime(a).nanoseconds > asTime(b).nanoseconds),
  ".Before": fixed((a, b) => asTime(a).nanoseconds < asTime(b).nanoseconds),
  ".Format": metered((budget, date, layout) => formatTime(asLayout(budget, layout), asTime(date))),
};

function inUtc(nanoseconds: bigint): Time {
  return { nanoseconds, offsetSeconds: 0, zone: "UTC" };
}

function now(): Time {
  return inUtc(BigInt(Date.now()) * 1_000_000n);
}

function secondsSince({ nanoseconds }: Time): number {
  return Number(now().nanoseconds - nanoseconds) / 1e9;
}

function timeValue(budget: WorkBudget, time: Time): JsonObject {
  budget.spend(STEPS_PER_TIME);
  const { nanoseconds } = time;
  const clock = clockOf(time);
  const text = formatTime("2006-01-02 15:04:05.999999999 -0700 MST", time);
  const struct: Struct & { time: Time } = {
    type: "time.Time",
    kind: "struct",
    time,
    text,
    json: formatTime("2006-01-02T15:04:05.999999999Z07:00", time),
    getters: {
      Day: () => clock.day,
      Hour: () => clock.hour,
      IsZero: () => nanoseconds === timeAt({ year: 1 }, 0, "").nanoseconds,
      Minute: () => clock.minute,
      Month: () => formatTime("January", time),
      Nanosecond: () => clock.nanosecond,
      Second: () => clock.second,
      String: () => text,
      Unix: () => fromInt64(nanoseconds / SECOND),
      UnixMicro: () => fromInt64(nanoseconds / 1000n),
      UnixMilli: () => fromInt64(nanoseconds / 1_000_000n),
      UnixNano: () => fromInt64(nanoseconds),
      UTC: () => timeValue(budget, inUtc(nanoseconds)),
      Weekday: () => formatTime("Monday", time),
      Year: () => clock.year,
      YearDay: () => clock.yearDay,
    },
  };
  return structValue(struct);
}

function timeOf(value: TemplateValue): Time | undefined {
  const struct: (Struct & { time?: Time }) | undefined = structOf(value);
  return struct?.time;
}

function asTime(value: TemplateValue): Time {
  const time = timeOf(value);
  if (!time) throw new EvaluationError("expected a time, such as now or toDate gives");
  return time;
}

/** A whole number counts seconds since 1970. Sprig takes anything else for the present. */
function timeOrNow(value: TemplateValue): Time {
  return timeOf(value) ?? (Number.isInteger(value) ? inUtc(BigInt(Number(value)) * SECOND) : now());
}

function asLayout(budget: WorkBudget, value: TemplateValue): string {
  const layout = asString(value);
  if (layout.length > MAX_LAYOUT_LENGTH)
    throw new EvaluationError(`the layout is longer than ${MAX_LAYOUT_LENGTH} characters`);
  budget.spend(STEPS_PER_TIME + 4 * layout.length);
  return layout;
}

function add(budget: WorkBudget, time: Time, ms: number): JsonObject {
  if (!(Math.abs(ms) < 2 ** 63 / 1e6)) throw new EvaluationError("the duration is out of range");
  const whole = Math.trunc(ms);
  const change = BigInt(whole) * 1_000_000n + BigInt(Math.round((ms - whole) * 1e6));
  return timeValue(budget, { ...time, nanoseconds: time.nanoseconds + change });
}

function formatIn(
  budget: WorkBudget,
  layout: TemplateValue,
  date: TemplateValue,
  zone: TemplateValue,
): string {
  const text = asLayout(budget, layout);
  const time = inUtc(timeOrNow(date).nanoseconds);
  const timeZone = asString(zone);
  if (["UTC", "Local", ""].includes(timeZone)) return formatTime(text, time);

  const nameIn = (locale: string, timeZoneName: "short" | "longOffset"): string | undefined => {
    budget.spend(STEPS_PER_ZONE);
    try {
      return new Intl.DateTimeFormat(locale, { timeZone, timeZoneName })
        .formatToParts(Number(time.nanoseconds / 1_000_000n))
        .find(({ type }) => type === "timeZoneName")?.value;
    } catch {
      return undefined;
    }
  };
  const offset = nameIn("en-US", "longOffset");
  // Sprig takes an unknown zone for UTC.
  if (offset === undefined) return formatTime(text, time);
  const names = text.includes("MST") ? LOCALES.map((locale) => nameIn(locale, "short") ?? "") : [];
  const abbreviation = names.find((name) => /^[A-Z]+$/.test(name)) ?? offset.replace(/GMT|:00$|:/g, "");
  return formatTime(text, { ...time, offsetSeconds: parseOffset(offset), zone: abbreviation });
}

/** As Go prints a duration: `1h0m5s`. */
function formatSeconds(total: number): string {
  const seconds = Math.abs(total);
  const hours = seconds >= 3600 ? `${Math.floor(seconds / 3600)}h` : "";
  const minutes = seconds >= 60 ? `${Math.floor(seconds / 60) % 60}m` : "";
  return `${total < 0 ? "-" : ""}${hours}${minutes}${seconds % 60}s`;
}

function roundDuration(value: TemplateValue): string {
  const time = timeOf(value);
  const ms =
    typeof value === "string" ? (parseDuration(value) ?? 0) : isNumeric(value) ? Number(value) / 1e6 : 0;
  const seconds = Math.abs(time ? secondsSince(time) : ms / 1000);
  const [unit, length] = ROUNDED_UNITS.find(([, length]) => seconds > length) ?? [];
  return length ? `${Math.floor(seconds / length)}${unit}` : "0s";
}
