import { EvaluationError } from "../../util/interpreter/errors";

/** A moment, and the zone in which it is shown. */
export interface Time {
  /** Since 1970. */
  nanoseconds: bigint;
  offsetSeconds: number;
  /** Such as `CET`. It is empty if only the offset is known. */
  zone: string;
}

export const SECOND = 1_000_000_000n;
const DAY_MS = 86_400_000;
const MONTHS = "January February March April May June July August September October November December".split(
  " ",
);
const DAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");

/** The parts of Go's reference time, `Mon Jan 2 15:04:05 MST 2006`. */
const ELEMENT =
  /(January|Jan(?![a-z])|Monday|Mon(?![a-z])|MST|2006|002|0[1-6]|15|__2|_2(?!006)|[1-5]|PM|pm|[-Z]07(?::00:00|0000|:00|00)?|[.,](?:0+|9+)(?!\d))/;

/** For each element that is a number: the field, its width, and what fills that width. */
const NUMBERS: Readonly<Record<string, readonly [keyof Clock, number, string]>> = {
  "2006": ["year", 4, "0"],
  "06": ["shortYear", 2, "0"],
  "01": ["month", 2, "0"],
  "1": ["month", 2, ""],
  "02": ["day", 2, "0"],
  _2: ["day", 2, " "],
  "2": ["day", 2, ""],
  "002": ["yearDay", 3, "0"],
  __2: ["yearDay", 3, " "],
  "15": ["hour", 2, "0"],
  "03": ["hour12", 2, "0"],
  "3": ["hour12", 2, ""],
  "04": ["minute", 2, "0"],
  "4": ["minute", 2, ""],
  "05": ["second", 2, "0"],
  "5": ["second", 2, ""],
};

type Clock = Record<
  | "year"
  | "shortYear"
  | "month"
  | "day"
  | "yearDay"
  | "weekday"
  | "hour"
  | "hour12"
  | "minute"
  | "second"
  | "nanosecond",
  number
>;

export function clockOf({ nanoseconds, offsetSeconds }: Time): Clock {
  const nanosecond = ((nanoseconds % SECOND) + SECOND) % SECOND;
  const date = new Date((Number((nanoseconds - nanosecond) / SECOND) + offsetSeconds) * 1000);
  const [year, hour] = [date.getUTCFullYear(), date.getUTCHours()];
  if (Number.isNaN(year)) throw new EvaluationError("the time is out of range");
  return {
    year,
    shortYear: year % 100,
    month: date.getUTCMonth() + 1,
    day: date.getUTCDate(),
    yearDay: Math.floor((date.getTime() - new Date(0).setUTCFullYear(year)) / DAY_MS) + 1,
    weekday: date.getUTCDay(),
    hour,
    hour12: hour % 12 || 12,
    minute: date.getUTCMinutes(),
    second: date.getUTCSeconds(),
    nanosecond: Number(nanosecond),
  };
}

/** Fields that are out of range carry over, so the 32nd of January is the first of February. */
export function timeAt(clock: Partial<Clock>, offsetSeconds: number, zone: string): Time {
  const { year = 0, month = 1, day = 1, hour = 0, minute = 0, second = 0, nanosecond = 0 } = clock;
  const midnight = new Date(0).setUTCFullYear(year, month - 1, day) / 1000;
  if (Number.isNaN(midnight)) throw new EvaluationError("the time is out of range");
  const seconds = midnight + hour * 3600 + minute * 60 + second - offsetSeconds;
  return { nanoseconds: BigInt(seconds) * SECOND + BigInt(nanosecond), offsetSeconds, zone };
}

export function formatTime(layout: string, time: Time): string {
  const clock = clockOf(time);
  const format = (element: string): string => {
    const number = NUMBERS[element];
    if (number) return String(clock[number[0]]).padStart(number[1], number[2]);
    if (/^[JM][ao]n/.test(element))
      return namesFor(element)[element.startsWith("J") ? clock.month - 1 : clock.weekday] ?? "";
    if (element === "PM") return clock.hour < 12 ? "AM" : "PM";
    if (element === "pm") return clock.hour < 12 ? "am" : "pm";
    if (element === "MST") return time.zone || formatOffset("-0700", time.offsetSeconds);
    if (/^[-Z]/.test(element)) return formatOffset(element, time.offsetSeconds);
    const fraction = (element.charAt(0) + String(clock.nanosecond).padStart(9, "0")).slice(0, element.length);
    return element.endsWith("9") ? fraction.replace(/[.,]?0*$/, "") : fraction;
  };
  return layout
    .split(ELEMENT)
    .map((part, index) => (index % 2 === 0 ? part : format(part)))
    .join("");
}

function namesFor(element: string): string[] {
  const names = element.startsWith("J") ? MONTHS : DAYS;
  return element.length === 3 ? names.map((name) => name.slice(0, 3)) : names;
}

function formatOffset(element: string, seconds: number): string {
  if (seconds === 0 && element.startsWith("Z")) return "Z";
  const clock = new Date(Math.abs(seconds) * 1000).toISOString().slice(11, 19);
  const digits = element.includes(":") ? clock : clock.replaceAll(":", "");
  return (seconds < 0 ? "-" : "+") + digits.slice(0, element.length - 1);
}

/** Reads an offset such as `+05:30` or `-0800`. */
export function parseOffset(text: string): number {
  const [hours = 0, minutes = 0, seconds = 0] = text.match(/\d\d/g)?.map(Number) ?? [];
  return (text.includes("-") ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds);
}

/** A text without an offset is in UTC. */
export function parseTime(layout: string, text: string): Time {
  const mismatch = (): never => {
    throw new EvaluationError("the text does not fit the layout");
  };
  let rest = text;
  const take = (pattern: string, flags = ""): string => {
    const found = new RegExp(`^(?:${pattern})`, flags).exec(rest)?.[0] ?? mismatch();
    rest = rest.slice(found.length);
    return found;
  };
  const clock: Partial<Clock> = {};
  const takeFraction = (pattern: string): void => {
    clock.nanosecond = Number(take(pattern).slice(1, 10).padEnd(9, "0"));
  };
  let [offsetSeconds, zone, half] = [0, "", ""];
  const parts = layout.split(ELEMENT);
  for (const [index, part] of parts.entries()) {
    const number = NUMBERS[part];
    if (index % 2 === 0) take(part.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&").replace(/ +/g, " +"));
    else if (number) {
      const [field, width, fill] = number;
      const min = fill === "0" && field !== "hour" ? width : 1;
      clock[field] = Number(take(`${fill === " " ? " {0,2}" : ""}\\d{${min},${width}}`));
      // Go reads a fraction after the seconds even if the layout has none.
      if (field === "second" && !/^[.,]/.test(parts[index + 2] ?? "")) takeFraction("[.,]\\d+|");
    } else if (/^[JM][ao]n/.test(part)) {
      const names = namesFor(part).map((name) => name.toLowerCase());
      const position = names.indexOf(take(names.join("|"), "i").toLowerCase());
      if (part.startsWith("J")) clock.month = position + 1;
    } else if (/^pm$/i.test(part)) half = take(part === "PM" ? "[AP]M" : "[ap]m").toLowerCase();
    else if (part === "MST") zone = take("[A-Z]{3,5}");
    else if (/^[-Z]/.test(part))
      offsetSeconds = parseOffset(
        take(`${part.startsWith("Z") ? "Z|" : ""}[+-]${part.slice(1).replace(/\d/g, "\\d")}`),
      );
    else takeFraction(part.endsWith("9") ? "[.,]\\d+|" : `[.,]\\d{${part.length - 1}}`);
  }
  const { shortYear, hour12 = 0, hour = hour12, yearDay, minute = 0, second = 0, month = 1, day = 1 } = clock;
  if (shortYear !== undefined) clock.year = shortYear + (shortYear < 69 ? 2000 : 1900);
  clock.hour = half && hour <= 12 ? (hour % 12) + (half === "pm" ? 12 : 0) : hour;
  const date = yearDay === undefined ? clock : { ...clock, month: 1, day: yearDay };
  const time = timeAt(date, offsetSeconds, zone || (offsetSeconds ? "" : "UTC"));
  const read = clockOf(time);
  const isDate = yearDay === undefined ? read.month === month && read.day === day : read.yearDay === yearDay;
  return rest === "" && isDate && hour < 24 && hour12 <= 12 && minute < 60 && second < 60 ? time : mismatch();
}
